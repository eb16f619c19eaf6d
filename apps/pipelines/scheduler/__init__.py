"""The sweeper and the background loops."""
