"""A plan whose changes someone has approved before. Nothing here approves: it only compares."""
