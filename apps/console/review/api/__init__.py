"""API calls for a review's changes, and for uploaded plans."""
