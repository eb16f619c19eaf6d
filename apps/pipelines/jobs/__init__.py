"""One module for each kind of job. Each reads from top to bottom."""
