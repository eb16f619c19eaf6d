"""A plan as people read it: changes, their order, and drift."""
