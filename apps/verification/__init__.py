"""Proof after an apply: what was done, convergence and boundary probes."""
