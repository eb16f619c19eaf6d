"""Pages and API calls, in one package for each feature."""
