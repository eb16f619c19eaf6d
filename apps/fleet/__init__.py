"""What runs where across all stacks, and how ready each one is."""
