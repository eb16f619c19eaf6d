"""The list of stacks, one stack's pages and its settings."""
