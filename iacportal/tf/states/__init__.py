"""Comparing states, and operating on one."""
