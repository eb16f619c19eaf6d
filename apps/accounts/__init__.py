"""Users, teams, portal-wide roles and API tokens."""
