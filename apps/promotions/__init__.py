"""Whether the stack that goes first has applied and verified the same shared code."""
