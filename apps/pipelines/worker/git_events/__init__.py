"""From a push or a pull request to the plans of the stacks that it affects."""
