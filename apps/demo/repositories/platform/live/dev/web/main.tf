variable "cloud" {
  type = string
}

module "web" {
  source = "../../../modules/service"

  folder   = "${var.cloud}/dev/web"
  release  = "1.4.0"
  replicas = 1
}

output "servers" {
  value = module.web.servers
}
