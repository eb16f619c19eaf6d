"""Hiding a new secret in what is stored of a stack's past."""
