"""Cloud identity: the roles that a stack's runs assume, and the portal's token issuer."""
