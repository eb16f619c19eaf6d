"""Planning and applying many stacks together."""
