"""What workers and the scheduler do."""
