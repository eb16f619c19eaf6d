"""The resources that a stack holds, found by what they point at."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, without_keys
from iacportal.tf.formats.state import parse_state
from iacportal.tf.review.attachments.links import Values, canonical, values_at


class Member(NamedTuple):
    address: str
    type: str
    values: Values


class Members:
    def __init__(self, members: Iterator[Member]) -> None:
        self._members = members
        self._indexes: dict[tuple[str, str], dict[str, list[Member]]] = {}

    @cached_property
    def _by_type(self) -> dict[str, list[Member]]:
        by_type = defaultdict(list)
        for each in self._members:
            if isinstance(each.values, dict):
                by_type[each.type].append(each)
        return by_type

    def of_type(self, kind: str) -> list[Member]:
        return self._by_type.get(kind, [])

    def pointing_at(self, kind: str, path: str, target: Json) -> list[Member]:
        if (kind, path) not in self._indexes:
            index = self._indexes[kind, path] = defaultdict(list)
            for each in self.of_type(kind):
                for found in values_at(each.values, path):
                    index[canonical(found)].append(each)
        return self._indexes[kind, path].get(canonical(target), [])

    def find(self, kind: str, path: str, target: Json) -> list[Values]:
        return [each.values for each in self.pointing_at(kind, path, target)]


def present_members(plan: Plan) -> Iterator[Member]:
    """As just refreshed. What the plan has yet to create or import was not the stack's doing."""
    planned = set()
    for each in plan.resource_changes or ():
        planned.add(each.address)
        if each.mode == "managed" and each.change.importing is None:
            yield Member(each.address, each.type, each.change.before)
    # A refresh-only or targeted plan lists the others only in its state.
    for held in plan.prior_resources():
        if held.mode == "managed" and held.address not in planned:
            kind = without_keys(held.address).rpartition(".")[0].rpartition(".")[2]
            yield Member(held.address, kind, jsontext.decode_any(held.values))


def previous_members(plan: Plan) -> Iterator[Member]:
    """As they were before the last apply, which may have changed or destroyed them."""
    try:
        resources = parse_state(plan.origin.read_previous_state()).resources
    except TfError:
        return
    for each in resources:
        if each.mode == "managed":
            yield from (Member(each.address, each.type, i.attributes or {}) for i in each.instances)
