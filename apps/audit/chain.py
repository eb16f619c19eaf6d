"""Checking the chain from its first event, a batch at a time."""

from collections.abc import Iterator, Mapping
from copy import copy
from datetime import datetime

from django.db import DataError

from apps.audit.models import Event

BATCH = 2000


class Broken(Exception):
    """The first place where the log is not what was written."""

    def __init__(self, sequence: int, problem: str) -> None:
        super().__init__(problem)
        self.sequence = sequence


def chain_verify(known_hashes: Mapping[int, str]) -> int:
    """How many events the chain has. `known_hashes` are those of an earlier checkpoint."""
    count, previous_hash, vouched_for = 0, "", 0
    for count, event in enumerate(_events(), start=1):
        _check(event, count, previous_hash)
        if count in known_hashes:
            if event.hash != known_hashes[count]:
                raise _rewritten(vouched_for + 1, count)
            vouched_for = count
        previous_hash = event.hash
    if count < (promised := max(known_hashes, default=0)):
        raise Broken(
            count + 1,
            f"The log was cut off: event {count + 1} and all after it are missing. "
            f"The checkpoint has {promised} events.",
        )
    return count


def _events() -> Iterator[Event]:
    remaining, last = Event.objects.all(), 0
    try:
        while batch := list(remaining[:BATCH]):
            yield from batch
            last = batch[-1].sequence
            remaining = Event.objects.filter(sequence__gt=last)
    except (ValueError, DataError) as error:
        problem = f"One of events {last + 1} to {last + BATCH} was edited, and cannot be read"
        raise Broken(last + 1, f"{problem}: {error}") from None


def _check(event: Event, number: int, previous_hash: str) -> None:
    if event.sequence < number:
        raise Broken(number, f"Event {event.sequence} was put in before the first event.")
    if event.sequence == number and event.previous_hash == previous_hash:
        if not _matches_its_hash(event):
            raise Broken(number, f"Event {number} was edited.")
        return
    if moved := Event.objects.filter(previous_hash=previous_hash, sequence__gt=number).first():
        raise Broken(number, f"Event {number} was reordered: it now stands at {moved.sequence}.")
    if event.sequence > number:
        raise Broken(number, f"Event {number} was removed. The next one is {event.sequence}.")
    if _matches_its_hash(event):
        raise Broken(
            number,
            f"Event {number} does not follow from the one before it: "
            "one of the two was edited and given a new hash.",
        )
    relinked = copy(event)
    relinked.previous_hash = previous_hash
    if _matches_its_hash(relinked):
        raise Broken(number, f"Event {number} was edited.")
    raise Broken(number, f"Event {number} was removed, and another stands in its place.")


def _matches_its_hash(event: Event) -> bool:
    # SQLite stores any text as a time, and Django reads what is not one as None.
    return isinstance(event.time, datetime) and event.hash == event.computed_hash()


def _rewritten(first: int, last: int) -> Broken:
    where = f"event {first}" if first == last else f"one of events {first} to {last}"
    return Broken(first, f"The log was rewritten from {where} on: it differs from the checkpoint.")
