"""Every write to environments, repositories, stacks, variables and scoped roles."""
