"""Which events are one person's, although the log records the name that they had then."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from django.db.models import Q

from apps.accounts.models import User
from apps.audit.models import Event

_FAILED_SIGN_IN = Q(action="user.sign_in_failed")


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


def events_by(name: str) -> list[Q]:
    """All that its holder did, or else its former holders, and all that was done under it.

    Each alternative can be read off an index.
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
