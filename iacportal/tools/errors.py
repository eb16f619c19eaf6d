class ToolError(Exception):
    """A tool or provider is missing or unusable. The message names the cause and the fix."""
