"""The portal's own health: the admin overview, checks and metrics."""
