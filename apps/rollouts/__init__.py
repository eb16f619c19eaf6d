"""Batches: planning many stacks together, and applying their plans in order."""
