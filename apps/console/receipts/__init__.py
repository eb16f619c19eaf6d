"""Listing and downloading signed receipts."""
