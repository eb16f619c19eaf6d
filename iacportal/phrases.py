"""Wording that messages share, in the portal and in `tfops`."""

from collections.abc import Sequence


def first_few(names: Sequence[str], most: int = 5, joint: str = ", ") -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return joint.join(names[:most]) + more
