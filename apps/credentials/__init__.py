"""Credentials for private module hosts and registries."""
