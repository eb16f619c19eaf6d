"""Approving the plans of one commit together."""
