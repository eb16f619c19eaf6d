"""Asking for an operation on a stack's state, and what is known of its lock."""
