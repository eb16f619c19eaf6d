"""Comparing two versions of a stack's state, masked, and on the record."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import F
from django.db.models.functions import Abs

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.core.errors import Conflict
from apps.stacks.masking import memory_of, scrubber_of
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.states.history import access_record, version_get
from apps.states.models import StateVersion
from apps.states.versions import versions_of
from iacportal.tf.errors import TfError
from iacportal.tf.formats.state import State, parse_state
from iacportal.tf.masking.state_masks import certain_secrets
from iacportal.tf.states.comparison import StateDiff

MAX_MEGABYTES = 20
PAGE_SIZE = 50
_NEIGHBOURS = 100
_NEIGHBOURS_BYTES = 20 << 20


@dataclass(frozen=True)
class StateComparison:
    before: StateVersion
    after: StateVersion
    diff: StateDiff


def state_compare(
    *, actor: Actor, stack: Stack, before_id: int | None = None, after_id: int | None = None
) -> StateComparison:
    """By default the newest version, against the one before it."""
    Access(actor).require(Role.VIEWER, stack)
    after = version_get(stack, after_id)
    before = _previous(stack, after) if before_id is None else version_get(stack, before_id)
    states = _parsed(before), _parsed(after)
    memory = memory_of(stack)
    scrubber = scrubber_of(stack, memory)
    scrubber.add(neighbouring_secrets(before, after))
    diff = StateDiff(*states, scrubber, memory.places)
    access_record(actor=actor, action="state.compared", stack=stack, before=before, after=after)
    return StateComparison(before, after, diff)


def neighbouring_secrets(*versions: StateVersion) -> set[str]:
    """An unmarked copy of a generated password can outlive the resource that marked it."""
    found: set[str] = set()
    for neighbour in {each for version in versions for each in _neighbours(version)}:
        with suppress(TfError):  # What cannot be read marks nothing.
            found |= certain_secrets(parse_state(StateVersion.objects.get(pk=neighbour).read()))
    return found


def _neighbours(version: StateVersion) -> Iterator[int]:
    others = versions_of(version.stack).exclude(pk=version.pk).order_by(Abs(F("pk") - version.pk))
    room = _NEIGHBOURS_BYTES
    for pk, size in others.filter(pruned_at=None).values_list("pk", "size")[:_NEIGHBOURS]:
        room -= size
        if room < 0:
            return
        yield pk


def _previous(stack: Stack, version: StateVersion) -> StateVersion:
    if previous := versions_of(stack).filter(pk__lt=version.pk).first():
        return previous
    raise Conflict(
        f"Serial {version.serial} is the first version, so there is none to compare it with.",
        code="no_state",
    )


def _parsed(version: StateVersion) -> State:
    if version.size > MAX_MEGABYTES << 20:
        raise Conflict(
            f"Serial {version.serial} is larger than {MAX_MEGABYTES} MB, the limit for a "
            "comparison. An administrator can get both versions with `iacportal state export`.",
            code="too_large",
        )
    try:
        return parse_state(version.read())
    except TfError as error:
        raise Conflict(f"Serial {version.serial} cannot be compared. {error}") from None
