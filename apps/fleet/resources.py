"""Which stack owns a resource: a search of what the stacks' states held when last read."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from django.db.models import Case, Count, Q, QuerySet, Value, When
from django.db.models.functions import Lower

from apps.inventory.models import Resource
from apps.stacks.models import Stack
from iacportal.tf.masking.scrubber import HIDDEN

MAX_LENGTH = 2048  # That of an ARN.
MATCHES = ("exact", "tail", "type", "part")

_MOST_WORDS = 10
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_WRAPPING = " \"'`\u2018\u2019\u201c\u201d,"
# Their IDs are values, such as a number, a time or a checksum, and name no object.
_VALUE_TYPES = ("random_", "time_", "local_", "tls_")


@dataclass(frozen=True)
class Hit:
    resource: Resource
    match: str
    # The names of other stacks that manage what seems to be the same object.
    rivals: list[str]


def resources_matching(stacks: QuerySet[Stack], pasted: str) -> QuerySet[Resource]:
    """Best match first, and a stack that manages it before one that only reads it."""
    text = " ".join(_INVISIBLE.sub("", pasted).split()).strip(_WRAPPING)
    if not text:
        return Resource.objects.none()
    unspaced = text.replace(" ", "")
    has_words = reduce(operator.and_, map(_holds, text.split(maxsplit=_MOST_WORDS - 1)))
    is_exact = _holds(f"\n{text}\n") | _holds(f"\n{unspaced}\n")
    # A resource whose own ARN is known, and is another, is only a namesake.
    is_tail = Q(arn="", provider_id__in=_tails(unspaced))
    rank = Case(
        When(is_exact, then=MATCHES.index("exact")),
        When(is_tail, then=MATCHES.index("tail")),
        When(type=unspaced.lower(), then=MATCHES.index("type")),
        default=MATCHES.index("part"),
    )
    found = Resource.objects.filter(has_words | is_tail, stack__in=stacks)
    return found.annotate(rank=rank).order_by("rank", "-mode", "stack_id", "pk")


def hits_of(found: Iterable[Resource], visible: QuerySet[Stack]) -> list[Hit]:
    """For a page of `resources_matching`. Rivals are sought in all of `visible`."""
    page = list(found)
    return list(_hits(page, _contested(visible, [each.provider_id for each in page]), visible))


def every_hit(found: QuerySet[Resource], visible: QuerySet[Stack]) -> Iterable[Hit]:
    """All of `resources_matching`, without holding them in memory."""
    contested = _contested(visible, found.order_by().values("provider_id"))
    return _hits(found.iterator(), contested, visible)


def _hits(
    found: Iterable[Resource], contested: QuerySet[Resource], visible: QuerySet[Stack]
) -> Iterable[Hit]:
    # Joined here, so that the database sorts narrow rows.
    stacks = visible.select_related("environment", "owner_team").in_bulk()
    claims: dict[tuple[str, str], list[Resource]] = defaultdict(list)
    for claim in contested:
        claims[claim.type, claim.provider_id].append(claim)
    for resource in found:
        resource.stack = stacks[resource.stack_id]
        others = claims.get((resource.type, resource.provider_id), [])
        rivals = {stacks[each.stack_id].slug for each in others if _are_rivals(resource, each)}
        yield Hit(resource, MATCHES[vars(resource)["rank"]], sorted(rivals))


def _contested(visible: QuerySet[Stack], ids: Iterable[object]) -> QuerySet[Resource]:
    """The managed resources with those of these IDs that more than one stack manages."""
    managed = Resource.objects.filter(stack__in=visible, mode="managed", provider_id__in=ids)
    naming_objects = managed.exclude(provider_id="").exclude(provider_id__contains=HIDDEN)
    for prefix in _VALUE_TYPES:
        naming_objects = naming_objects.exclude(type__startswith=prefix)
    by_id = naming_objects.order_by().values("provider_id")
    shared = by_id.annotate(owners=Count("stack", distinct=True)).filter(owners__gt=1)
    return naming_objects.filter(provider_id__in=shared.values("provider_id"))


def _are_rivals(one: Resource, other: Resource) -> bool:
    """Many IDs are only names, which another account may use too. Its ARN then differs."""
    are_namesakes = one.arn and other.arn and one.arn != other.arn
    return one.mode == "managed" and one.stack_id != other.stack_id and not are_namesakes


def _holds(text: str) -> Q:
    # The database lowers both sides, since SQLite and Python differ beyond ASCII.
    return Q(search_text__contains=Lower(Value(text)))


def _tails(text: str) -> list[str]:
    """The IDs that an ARN or a resource's URL may end with."""
    if not text.startswith(("arn:", "https://", "//")):
        return []
    return [text[mark.end() :] for mark in re.finditer(r"[:/](?=.)", text)]
