"""Which stacks read which others' outputs."""
