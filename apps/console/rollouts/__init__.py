"""Numbered batches: planning chosen stacks together, their progress, and applying them."""
