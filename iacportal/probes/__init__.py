"""Boundary probes. The sandbox gets a copy of this package, and the standard library alone."""
