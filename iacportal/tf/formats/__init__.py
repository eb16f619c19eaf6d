"""What the engines write: plans, states and event streams."""
