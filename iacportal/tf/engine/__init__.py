"""Running an engine or a linter in the sandbox."""
