"""Pages and API calls."""
