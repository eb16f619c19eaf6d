"""API calls for users, teams, roles and tokens."""
