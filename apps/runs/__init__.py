"""Runs, the jobs that carry them out, leases and logs."""
