"""The resources and outputs in each stack's state."""
