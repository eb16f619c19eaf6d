"""A stack's state versions, their comparison, and recovery drills."""
