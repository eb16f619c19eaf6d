"""The pages that people use every day: home, stacks, runs and approvals."""
