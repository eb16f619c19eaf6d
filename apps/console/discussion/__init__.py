"""A run's comments, and requests for a review."""
