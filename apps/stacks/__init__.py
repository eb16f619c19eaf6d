"""Environments, repositories, stacks, variables and scoped roles."""
