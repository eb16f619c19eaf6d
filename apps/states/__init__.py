"""The HTTP state backend: versions, locks, job tokens and rescued state."""
