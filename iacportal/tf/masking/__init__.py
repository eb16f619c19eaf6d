"""Finding secrets, and keeping them out of whatever people read."""
