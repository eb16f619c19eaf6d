"""API calls for connections and pull requests."""
