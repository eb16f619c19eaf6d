variable "folder" {
  type = string
}

variable "cidr" {
  type = string
}

variable "zones" {
  type = list(string)
}

resource "random_id" "network" {
  prefix      = "net-"
  byte_length = 4
}

resource "local_file" "network" {
  filename = "${var.folder}/network.json"
  content  = jsonencode({ id = random_id.network.hex, cidr = var.cidr })
}

resource "local_file" "subnet" {
  for_each = { for index, zone in var.zones : zone => cidrsubnet(var.cidr, 8, index) }

  filename = "${var.folder}/subnet-${each.key}.json"
  content  = jsonencode({ network = random_id.network.hex, zone = each.key, cidr = each.value })
}

output "id" {
  value = random_id.network.hex
}
