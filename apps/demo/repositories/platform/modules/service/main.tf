variable "folder" {
  type = string
}

variable "release" {
  type = string
}

variable "replicas" {
  type = number
}

variable "open_ports" {
  type    = list(number)
  default = [443]
}

resource "random_pet" "server" {
  count = var.replicas
}

resource "local_file" "server" {
  count = var.replicas

  filename = "${var.folder}/server-${count.index}.json"
  content  = jsonencode({ name = random_pet.server[count.index].id, size = "small" })
}

resource "terraform_data" "deployment" {
  input = {
    image    = "shop/web:${var.release}"
    replicas = var.replicas
    ingress  = [for port in var.open_ports : { port = port, protocol = "tcp" }]
    tags     = { team = "storefront", release = var.release }
  }
}

output "servers" {
  value = random_pet.server[*].id
}
