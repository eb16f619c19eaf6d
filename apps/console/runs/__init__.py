"""The run page: what it shows, how it keeps up, and what its buttons do."""
