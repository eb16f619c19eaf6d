variable "cloud" {
  type = string
}

resource "tls_private_key" "web" {
  algorithm = "ED25519"
}

resource "tls_self_signed_cert" "web" {
  private_key_pem       = tls_private_key.web.private_key_pem
  validity_period_hours = 24 * 365
  allowed_uses          = ["server_auth"]
  dns_names             = ["dev.example.com"]

  subject {
    common_name = "dev.example.com"
  }
}

resource "local_file" "certificate" {
  filename = "${var.cloud}/dev/certificates/web.pem"
  content  = tls_self_signed_cert.web.cert_pem
}

output "expires" {
  value = tls_self_signed_cert.web.validity_end_time
}
