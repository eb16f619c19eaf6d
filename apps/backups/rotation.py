"""Moving everything to the newest encryption key while the portal runs.

Only ciphertext changes. Fingerprints and digests are made from plain values, so no plan goes stale.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db import models
from django.utils import timezone

from apps.audit.models import Event
from apps.audit.services import event_record
from apps.backups.tables import as_stored, is_encrypted
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid
from apps.runs.models import Job
from iacportal import keyfile

BATCH = 100

# For each key's ID, how many values need it in each place. None stands for a missing key.
Census = dict[str | None, Counter[str]]


@dataclass(frozen=True)
class Stored:
    place: str
    wrapped: str
    # Writes another text in its place, unless it has changed since. Returns the rows written.
    swap: Callable[[str], int]


def encrypted_fields() -> list["models.Field[Any, Any]"]:
    fields = (field for model in apps.get_models() for field in model._meta.fields)
    return [field for field in fields if is_encrypted(field)]


def census() -> Census:
    found: Census = {}
    for stored in _everything():
        found.setdefault(keys.key_id_of(stored.wrapped), Counter())[stored.place] += 1
    return found


def keys_rewrap(*, actor: Actor) -> int:
    """Each value is a write of its own, so nobody waits for more than one row."""
    newest, count = keys.key_ids()[0], 0
    for stored in _everything():
        if keys.key_id_of(stored.wrapped) not in (newest, None):
            count += stored.swap(keys.wrap(keys.unwrap(stored.wrapped)))
    if count:
        event_record(actor=actor, action="key.rotated", subject=newest, details={"values": count})
    return count


def key_add(*, actor: Actor, key_file: Path) -> str:
    """Every process reads the file at each use, so the new key can encrypt at once."""
    _require_known(census())
    with keyfile.lock(key_file):
        held = keyfile.load(key_file)
        listed = [keyfile.new_encryption_key(), *held.encryption_keys]
        keyfile.save(key_file, replace(held, encryption_keys=listed))
    added = keys.key_ids()[0]
    event_record(actor=actor, action="key.added", subject=added)
    return added


def old_keys_drop(*, actor: Actor, key_file: Path, copy: Path) -> list[str]:
    """`copy` gets the file as it was, because older backups cannot be read without it."""
    if copy.exists():
        raise Invalid(f"{copy} exists, and may hold keys. Name a new file.")
    with keyfile.lock(key_file):
        if not (old := keys.key_ids()[1:]):
            return []
        _require_no_job_since(_last_change(key_file))
        if needed := census().keys() & set(old):
            raise Conflict(f"The key {needed.pop()} is still needed. Run the command again.")
        held = keyfile.load(key_file)
        keyfile.save(copy, held)
        keyfile.save(key_file, replace(held, encryption_keys=held.encryption_keys[:1]))
    for key_id in old:
        event_record(actor=actor, action="key.dropped", subject=key_id)
    return old


def _require_known(found: Census) -> None:
    if list(found) == [None]:
        raise Conflict("These keys open nothing in this database. Put its own keys.json back.")


def _last_change(key_file: Path) -> datetime:
    """Until then, a job could make or read something that an old key wraps, and keep it."""
    added_at = datetime.fromtimestamp(key_file.stat().st_mtime, UTC)
    rewrapped = Event.objects.filter(action="key.rotated", time__gt=added_at)
    return max(rewrapped.values_list("time", flat=True), default=added_at)


def _require_no_job_since(rotated_at: datetime) -> None:
    if job := Job.objects.filter(state=Job.State.RUNNING, claimed_at__lte=rotated_at).first():
        raise Conflict(
            f"Run {job.run_id} began before everything had moved to the newest key, and may yet "
            "need an old one. Run the command again when it has ended."
        )


def _everything() -> Iterator[Stored]:
    for field in encrypted_fields():
        yield from _in_column(field)
    yield from _in_sessions()


def _in_column(field: "models.Field[Any, Any]") -> Iterator[Stored]:
    rows = field.model._base_manager.annotate(stored=as_stored(field)).order_by("pk")

    def swap(pk: object, old: str, new: str) -> int:
        unchanged = rows.filter(pk=pk, stored=old)
        return unchanged.update(**{field.name: models.Value(new, models.TextField())})

    remaining = rows
    while batch := list(remaining.values_list("pk", "stored")[:BATCH]):
        for pk, wrapped in batch:
            if wrapped:
                yield Stored(str(field), wrapped, partial(swap, pk, wrapped))
        remaining = rows.filter(pk__gt=batch[-1][0])


def _in_sessions() -> Iterator[Stored]:
    """A browser's session holds the secret of an authenticator that is being set up."""

    def swap(session: Session, name: str, new: str) -> int:
        unchanged = Session.objects.filter(pk=session.pk, session_data=session.session_data)
        content = {**session.get_decoded(), name: new}
        return unchanged.update(session_data=SessionStore().encode(content))

    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        for name, value in session.get_decoded().items():
            if isinstance(value, str) and keys.key_id_of(value):
                yield Stored("browser sessions", value, partial(swap, session, name))
