"""Figures about how changes go."""
