"""Sealed plans, their diffs and their findings."""
