"""Rehearsals of restoring a state version, which touch no live state."""
