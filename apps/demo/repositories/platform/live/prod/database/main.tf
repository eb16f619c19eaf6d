variable "cloud" {
  type = string
}

variable "backup_token" {
  type      = string
  sensitive = true
}

locals {
  engine_version = "15.6"
}

resource "random_password" "owner" {
  length  = 24
  special = false
  keepers = { engine_version = local.engine_version }
}

resource "local_file" "database" {
  filename = "${var.cloud}/prod/database/orders.json"
  content = jsonencode({
    name       = "orders"
    engine     = "postgres"
    version    = local.engine_version
    storage_gb = 100
    encrypted  = true
  })
}

resource "local_sensitive_file" "credentials" {
  filename = "${var.cloud}/prod/database/credentials"
  content  = "owner:${random_password.owner.result}\nbackup:${var.backup_token}\n"
}

resource "terraform_data" "backups" {
  input = {
    schedule       = "0 3 * * *"
    retention_days = 7
  }
}

output "engine_version" {
  value = local.engine_version
}

output "owner_password" {
  value     = random_password.owner.result
  sensitive = true
}
