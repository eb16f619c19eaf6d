"""Versions, resources and readiness across all stacks."""
