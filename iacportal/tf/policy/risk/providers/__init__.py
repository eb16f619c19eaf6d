"""What the rules know about each provider, as tables. See docs/developing/recipes.md."""
