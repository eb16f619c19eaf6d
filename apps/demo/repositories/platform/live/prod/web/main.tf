variable "cloud" {
  type = string
}

module "web" {
  source = "../../../modules/service"

  folder   = "${var.cloud}/prod/web"
  release  = "1.4.0"
  replicas = 3
}

output "servers" {
  value = module.web.servers
}
