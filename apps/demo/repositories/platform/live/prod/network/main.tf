variable "cloud" {
  type = string
}

module "network" {
  source = "../../../modules/network"

  folder = "${var.cloud}/prod/network"
  cidr   = "10.20.0.0/16"
  zones  = ["a", "b", "c"]
}

output "network_id" {
  value = module.network.id
}
