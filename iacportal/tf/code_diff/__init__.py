"""How the files that a stack reads differ between two commits, without their secrets.

`comparing` does the slow part, and needs no plan. `showing` then scrubs it and fits it into the
limits. Git supplies only the committed bytes, so no attribute or setting alters the result.
"""
