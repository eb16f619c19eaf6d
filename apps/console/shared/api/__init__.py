"""What the routers share, and what mounts them. Nothing here is a call of the API."""
