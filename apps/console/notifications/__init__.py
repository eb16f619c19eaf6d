"""Channels, the delivery log and each person's preferences."""
