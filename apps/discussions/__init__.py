"""What people say about a run, and whom its requester asks to review it."""
