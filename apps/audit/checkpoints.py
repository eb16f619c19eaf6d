"""A signed statement of what the log held, to be kept where the portal cannot reach it."""

from datetime import datetime

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from django.conf import settings
from django.utils import timezone

from apps.audit import signing
from apps.audit.models import Event
from iacportal import signed

KIND = "audit-checkpoint"
FORMAT_VERSION = 1
MAX_HASHES = 100


class Checkpoint(msgspec.Struct, frozen=True):
    format: int
    portal: str
    made_at: datetime
    events: int
    # By event. The last one vouches for all; the others show where a rewrite began.
    hashes: dict[int, str]


def checkpoint_sign() -> str:
    last = Event.objects.values_list("sequence", flat=True).last() or 0
    spread = range(last, 0, -max(1, -(-last // MAX_HASHES)))
    hashes = dict(Event.objects.filter(sequence__in=spread).values_list("sequence", "hash"))
    checkpoint = Checkpoint(FORMAT_VERSION, settings.PORTAL_URL, timezone.now(), last, hashes)
    return signing.sign(KIND, msgspec.structs.asdict(checkpoint))


def checkpoint_read(document: bytes | str, key: Ed25519PublicKey) -> Checkpoint:
    content = signed.verify(document, kind=KIND, key=key)
    if content["format"] > FORMAT_VERSION:
        raise signed.SignedError("The checkpoint has a newer format. Upgrade iacportal.")
    return msgspec.convert(content, Checkpoint, str_keys=True)
