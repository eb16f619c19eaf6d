"""API calls for stacks, their settings and their contents."""
