class TfError(Exception):
    """A file or value cannot be used. The message names the cause and the fix, never a secret."""
