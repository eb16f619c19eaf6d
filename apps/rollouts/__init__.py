"""A change across many stacks: planned together, and applied in dependency order."""
