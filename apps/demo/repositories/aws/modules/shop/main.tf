variable "environment" {
  type = string
}

variable "release" {
  type = string
}

variable "ssh_from" {
  description = "The address range that may reach port 22."
  type        = string
}

variable "orders_key" {
  description = "The attribute by which orders are looked up."
  type        = string
}

locals {
  name = "shop-${var.environment}"
}

resource "aws_vpc" "main" {
  cidr_block = "10.20.0.0/16"
  tags       = { Name = local.name }
}

resource "aws_security_group" "web" {
  name        = "${local.name}-web"
  description = "Web servers"
  vpc_id      = aws_vpc.main.id

  ingress {
    description = "HTTPS"
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["0.0.0.0/0"]
  }

  ingress {
    description = "SSH"
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
    cidr_blocks = [var.ssh_from]
  }
}

resource "aws_s3_bucket" "assets" {
  bucket = "${local.name}-assets"
  tags   = { Release = var.release }
}

resource "aws_dynamodb_table" "orders" {
  name         = "${local.name}-orders"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = var.orders_key

  attribute {
    name = var.orders_key
    type = "S"
  }
}

output "orders_table" {
  value = aws_dynamodb_table.orders.name
}
