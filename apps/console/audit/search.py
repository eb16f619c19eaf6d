"""Which events a person may see, filtered and paged by sequence number."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import chain
from typing import Any, NamedTuple

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.accounts.models import User
from apps.accounts.permissions import global_roles
from apps.audit.models import Event
from apps.console.audit import words
from apps.console.audit.entries import Entry, entry_of
from apps.core.errors import Forbidden
from apps.discussions import comments
from apps.stacks.permissions import Access

REFUSALS = "refusals"
MAX_NUMBER = 2**63 - 1
EARLIEST, LATEST = date(1970, 1, 1), date(9998, 12, 31)

_NAME = re.compile(r"(?P<slug>.+)")
_STACK_NAMED_IN = {
    "upstream": _NAME,
    "promoted_from": _NAME,
    # As the portal once worded a dependent stack's plan. The log cannot be rewritten.
    "reason": re.compile(r"The outputs of (?P<slug>\S+) changed in run \d+\."),
}
_EXPORT_BATCH = 2000
# Hosts' clocks differ a little, so time and sequence disagree, but not by this many events.
_CLOCK_SLACK_EVENTS = 10_000

_FAILED_SIGN_IN = Q(action="user.sign_in_failed")


@dataclass(frozen=True)
class Page:
    entries: list[Entry]
    # The `before` that gives the next, older page.
    next_before: int | None


def sees_whole_log(access: Access) -> bool:
    return bool(global_roles(access.actor))


def require_whole_log(access: Access) -> None:
    if not sees_whole_log(access):
        raise Forbidden("A checkpoint covers the whole log, so it needs a portal-wide role.")


class Search:
    def __init__(
        self,
        access: Access,
        *,
        person: str = "",
        stack: str = "",
        action: str = "",
        run: int | None = None,
        since: date | None = None,
        until: date | None = None,
    ) -> None:
        self._access = access
        events = _between(since, until).filter(_action_is(action))
        if stack:
            events = events.filter(stack=stack)
        if run:
            events = events.filter(run_id=run)
        by_people = _events_by(person) if person else [Q()]
        # Alternatives are asked one by one: joined by OR, no index would give them in order.
        self._parts = [
            events.filter(visible, by_person)
            for visible in _visible_to(access)
            for by_person in by_people
        ]

    def page(self, *, before: int | None, size: int) -> Page:
        older = Q(sequence__lt=before) if before else Q()
        found = {*chain(*(part.filter(older).reverse()[: size + 1] for part in self._parts))}
        events = sorted(found, key=lambda event: -event.sequence)[:size]
        entries = list(map(entry_of, events))
        self._hide_other_stacks(entries)
        comments.texts_fill_in(e.details for e in entries if e.event.action == comments.ADDED)
        return Page(entries, events[-1].sequence if len(found) > size else None)

    def _hide_other_stacks(self, entries: list[Entry]) -> None:
        """As the stack's page does, for one on which the viewer has no role."""
        naming = [
            (holder, field, found)
            for entry in entries
            for holder, field, pattern in _places_of_stack_names(entry.details)
            if (found := pattern.fullmatch(str(holder.get(field) or "")))
        ]
        named = self._access.stacks().filter(slug__in=[found["slug"] for *_, found in naming])
        visible = set(named.values_list("slug", flat=True))
        for details, field, found in naming:
            if found["slug"] not in visible:
                start, end = found.span("slug")
                details[field] = f"{found[0][:start]}a stack that you cannot see{found[0][end:]}"

    def everything(self) -> Iterator[Entry]:
        page = self.page(before=None, size=_EXPORT_BATCH)
        yield from page.entries
        while page.next_before:
            page = self.page(before=page.next_before, size=_EXPORT_BATCH)
            yield from page.entries


def _places_of_stack_names(
    details: dict[str, Any],
) -> Iterator[tuple[dict[str, Any], str, re.Pattern[str]]]:
    for field, pattern in _STACK_NAMED_IN.items():
        if isinstance(change := details.get(field), dict):
            yield from ((change, side, pattern) for side in ("before", "after"))
        else:
            yield details, field, pattern


class _Tenure(NamedTuple):
    """The events during which a user had a name."""

    user_id: int
    name: str
    after: int
    # None while they still have it.
    until: int | None

    @property
    def events(self) -> Q:
        return Q(sequence__gt=self.after) & (Q(sequence__lt=self.until) if self.until else Q())


def _events_by(name: str) -> list[Q]:
    """All that its holder did, or else its former holders, and all that was done under it.

    The log records the name that they had then. Each alternative can be read off an index.
    """
    tenures = list(_tenures())
    named = [each for each in tenures if each.name.lower() == name.lower()]
    meant = {each.user_id for each in [each for each in named if each.until is None] or named}
    # The portal's own actors have lowercase names.
    spellings = {name, name.lower(), *(each.name for each in named)}
    failed_as = Q(subject__iexact=name)
    for each in tenures:
        if each.user_id in meant:
            failed_as |= Q(each.events, subject=each.name)
    return [
        *(Q(actor_user_id=user_id) for user_id in meant),
        *(Q(actor_name=spelling) for spelling in spellings),
        _FAILED_SIGN_IN & failed_as,
    ]


def _visible_to(access: Access) -> list[Q]:
    if sees_whole_log(access):
        return [Q()]
    slugs = list(access.stacks().values_list("slug", flat=True))
    theirs = Q(stack__in=slugs)
    # A role on a stack says nothing of a deleted one that had its name.
    deletions = Event.objects.filter(action="stack.deleted")
    if reused := list(deletions.filter(theirs).values_list("stack", flat=True)):
        later = deletions.filter(stack=OuterRef("stack"), sequence__gte=OuterRef("sequence"))
        theirs &= ~Q(stack__in=reused) | ~Q(Exists(later))
    if access.actor.scope.names_places:
        return [theirs]
    return [theirs, Q(stack="", actor_user_id=access.actor.user_id)]


def _action_is(action: str) -> Q:
    if action == REFUSALS:
        return Q(action__in=[each for each in words.PHRASES if words.is_refusal(each)])
    if not action:
        return Q()
    return Q(action=action) if "." in action else Q(action__startswith=f"{action}.")


def _between(since: date | None, until: date | None) -> QuerySet[Event]:
    """Also bounded by sequence, or the database would walk there from the newest event."""
    events = Event.objects.all()
    if since:
        start = timezone.make_aware(datetime.combine(since, time.min))
        edge = Event.objects.filter(time__gte=start).order_by("time")[:_CLOCK_SLACK_EVENTS]
        first = edge.aggregate(first=Min("sequence"))["first"]
        events = events.filter(time__gte=start, sequence__gte=first or MAX_NUMBER)
    if until:
        end = timezone.make_aware(datetime.combine(until, time.max).replace(fold=1))
        edge = Event.objects.filter(time__lte=end).order_by("-time")[:_CLOCK_SLACK_EVENTS]
        last = edge.aggregate(last=Max("sequence"))["last"]
        events = events.filter(time__lte=end, sequence__lte=last or 0)
    return events


def _tenures() -> Iterator[_Tenure]:
    """An event does not give the renamed user's ID, so the renames are undone from today back."""
    held = {
        name: _Tenure(pk, name, 0, None) for pk, name in User.objects.values_list("pk", "username")
    }
    renames = Event.objects.filter(action="user.changed", details_json__contains='"username":')
    for event in renames.reverse():
        with suppress(ValueError, KeyError, TypeError):
            names = event.details["username"]
            later = held.pop(names["after"])
            yield later._replace(after=event.sequence)
            if successor := held.get(names["before"]):
                yield successor._replace(after=event.sequence)
            held[names["before"]] = _Tenure(later.user_id, names["before"], 0, event.sequence)
    yield from held.values()
