"""Reviewing and signing the plans of a batch, and the batch that one commit makes."""
