"""Recovery drills: whether a version of a stack's state would still serve, if it were restored."""
