"""Environments and their approval rules."""
