"""The code beside a plan."""
