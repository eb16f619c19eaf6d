"""A review as people read it, whether it is a run's or an uploaded plan's."""
