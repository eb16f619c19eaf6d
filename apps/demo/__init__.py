"""Sample stacks with a history made by real runs."""
