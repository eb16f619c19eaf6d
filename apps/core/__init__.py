"""What every app shares: the actor, errors, keys and encrypted fields."""
