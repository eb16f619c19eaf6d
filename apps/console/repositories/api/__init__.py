"""API calls for repositories, scans and module credentials."""
