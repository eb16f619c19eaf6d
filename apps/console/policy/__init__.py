"""Rule levels, exemptions, Rego sets and freezes."""
