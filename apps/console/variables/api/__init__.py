"""API calls for variables and variable sets."""
