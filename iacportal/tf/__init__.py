"""What is known about Terraform and OpenTofu: their files, their output and how to drive them."""
