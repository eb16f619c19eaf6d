module "shop" {
  source = "../../modules/shop"

  environment = "prod"
  release     = "1.4.0"
  ssh_from    = "10.20.0.0/24"
  orders_key  = "order_id"
}

output "orders_table" {
  value = module.shop.orders_table
}
