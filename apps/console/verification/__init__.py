"""A stack's probes, and the verdict on an apply."""
