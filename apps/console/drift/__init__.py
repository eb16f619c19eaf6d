"""The pages about drift: the fleet, a stack's tab, an incident, and schedules."""
