"""Connections to git hosts, their webhooks, and pull requests."""
