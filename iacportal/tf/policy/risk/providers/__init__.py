"""What the rules know about each provider, as tables. See docs/rules.md to extend them."""
