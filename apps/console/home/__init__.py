"""The home page and the list of runs that wait."""
