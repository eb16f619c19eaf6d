from datetime import datetime

from django.utils import timezone


def storable(text: str) -> str:
    """PostgreSQL refuses NUL."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def local_time(moment: datetime) -> str:
    """As messages give a time: "03 Mar 2026, 09:30 UTC"."""
    return f"{timezone.localtime(moment):%d %b %Y, %H:%M %Z}"
