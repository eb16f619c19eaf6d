"""Pages where administrators change people, environments, repositories and stacks."""
