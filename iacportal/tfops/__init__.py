"""The `tfops` command: the portal's checks for a laptop or CI, without Django or a server."""
