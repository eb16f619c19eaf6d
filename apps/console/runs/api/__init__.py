"""API calls for runs: asking, deciding and reading."""
