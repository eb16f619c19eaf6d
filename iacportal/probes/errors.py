class ProbeError(Exception):
    """Its message is for people, and never quotes what a server sent."""


class Refused(ProbeError):
    """Trying again would not help."""
