variable "cloud" {
  type = string
}

module "network" {
  source = "../../../modules/network"

  folder = "${var.cloud}/dev/network"
  cidr   = "10.10.0.0/16"
  zones  = ["a", "b"]
}

output "network_id" {
  value = module.network.id
}
