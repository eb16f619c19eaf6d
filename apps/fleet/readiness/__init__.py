"""Whether a stack is run as production should be: each item judged from evidence."""
