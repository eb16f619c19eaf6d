terraform {
  backend "s3" {
    bucket       = "shop-state"
    key          = "prod.tfstate"
    region       = "us-east-1"
    use_lockfile = true

    use_path_style              = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}
