"""A stack's variables, and the sets that stacks share."""
