"""API calls for rule levels, exemptions, Rego sets and freezes."""
