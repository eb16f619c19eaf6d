"""What runs a job: its claim, lease and folder, and the way to the database."""
