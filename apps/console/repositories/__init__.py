"""Repositories, their scans, and credentials for private modules."""
