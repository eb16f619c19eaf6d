"""Going through a parent's drift entry by entry, and taking out what its children account for."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import structs

from iacportal.tf.formats.jsontext import Json, objects_in
from iacportal.tf.formats.plan import Plan, ResourceChange, ValueChange, without_keys
from iacportal.tf.masking.masks import has_mark
from iacportal.tf.review.attachments import aws, azure, google
from iacportal.tf.review.attachments.links import Link, Values, canonical, fits, picked, values_at
from iacportal.tf.review.attachments.members import (
    Member,
    Members,
    present_members,
    previous_members,
)
from iacportal.tf.review.changes import member

LINKS = (*aws.LINKS, *azure.LINKS, *google.LINKS)

# A name, unlike an id, is unique only among resources that agree in these.
_SCOPES = ("project", "region", "zone", "location", "resource_group_name")


class Claim(NamedTuple):
    pattern: Json
    child: str
    link: Link


class Conflict(NamedTuple):
    """The plan takes a child's entry out of its parent's attribute."""

    attribute: str
    child: str


class Accounted(NamedTuple):
    resource: ResourceChange  # With the stack's own changes already made in `before`.
    conflicts: list[Conflict]


class Accounts:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._present = Members(present_members(plan))
        self._previous = Members(previous_members(plan))

    def of(self, drifted: ResourceChange) -> Accounted:
        change, conflicts = drifted.change, []
        if not (isinstance(change.before, dict) and isinstance(change.after, dict)):
            return Accounted(drifted, [])
        for attribute, links in _links_of(drifted.type).items():
            top, _, inner = attribute.partition(".")
            old, new = change.before.get(top), change.after.get(top)
            if old == new or not (old or new):
                continue
            parent = Member(drifted.address, drifted.type, change.after)
            if inner:
                settled, clashing = self._settle_blocks(parent, links, old, top, inner)
            else:
                settled, clashing = self._settle(parent, links, old, self._wanted(parent, top))
            conflicts += [Conflict(attribute, child) for child in clashing]
            if settled != old:
                following = " ".join(link.follows for link in links) if settled == new else ""
                change = _with_before(change, {top: settled, **picked(change.after, following)})
        return Accounted(structs.replace(drifted, change=change), conflicts)

    def _settle_blocks(
        self, parent: Member, links: list[Link], old: Json, top: str, inner: str
    ) -> tuple[Json, list[str]]:
        olds, news = objects_in(old), objects_in(parent.values.get(top))
        if len(olds) != len(news):
            return old, []
        wanted = self._wanted(parent, top)
        blocks, clashing = [], []
        for index, (was, now) in enumerate(zip(olds, news, strict=True)):
            block = parent._replace(values=parent.values | now)
            planned = member(member(wanted, index), inner)
            settled, children = self._settle(block, links, was.get(inner), planned)
            blocks.append(was | {inner: settled})
            clashing += children
        return blocks, clashing

    def _settle(
        self, parent: Member, links: list[Link], old: Json, wanted: Json
    ) -> tuple[Json, list[str]]:
        """`old` with the stack's own changes made, and the children that the plan goes against."""
        new = parent.values.get(links[0].attribute.rpartition(".")[2])
        split = links[0].split or (lambda each: [each])
        was, now, planned = (
            {canonical(part): part for each in _entries(side) for part in split(each)}
            for side in (old, new, wanted)
        )
        claims = [*self._claims(parent, links, self._present)]
        added = {
            text: claim
            for text, part in now.items()
            if text not in was
            if (claim := next((c for c in claims if _makes(c, part)), None))
        }
        gone = {text: part for text, part in was.items() if text not in now}
        replaced = {_key(claim.link, now[text]) for text, claim in added.items()} - {""}
        is_set_whole = any(_is_all_there(claims, link, now) for link in links if link.is_whole)
        removed = {
            text
            for text, part in gone.items()
            if is_set_whole
            or any(_key(link, part) in replaced for link in links)
            # What the parent's own code asks for again was not the children's to remove.
            or (text not in planned and self._was_removed(parent, links, claims, part))
        }
        if not (added or removed):
            return old, []
        clashing = [
            claim.child
            for text, claim in added.items()
            if text not in planned and not self._is_changing(claim.child)
        ]
        if now.keys() - was.keys() == added.keys() and gone.keys() == removed:
            return new, clashing
        known = was.keys() | added.keys()
        entries: list[Json] = []
        for each in _entries(new):
            parts = [part for part in split(each) if canonical(part) in known]
            entries += [each] if len(parts) == len(split(each)) else parts
        entries += [part for text, part in gone.items() if text not in removed]
        if isinstance(new, dict):
            return {each["key"]: each["value"] for each in entries}, clashing
        return entries if isinstance(new, list) else old, clashing

    def _was_removed(
        self, parent: Member, links: list[Link], claims: list[Claim], part: Json
    ) -> bool:
        if matching := [claim for claim in claims if fits(claim.pattern, part)]:
            return any(claim.link.removes for claim in matching)
        # A child that was deleted or edited outside is reported itself, and once is enough.
        return any(_makes(claim, part) for claim in self._claims(parent, links, self._previous))

    def _claims(self, parent: Member, links: list[Link], members: Members) -> Iterator[Claim]:
        for link in links:
            for child in self._children(parent, link, members):
                if link.agrees is None or link.agrees(child.values, parent.values):
                    patterns = link.claims(child.values, members.find)
                    yield from (Claim(pattern, child.address, link) for pattern in patterns)

    def _children(self, parent: Member, link: Link, members: Members) -> Iterator[Member]:
        path, _, targets = link.join.partition("=")
        for kind in link.children.format(stem=parent.type.rpartition("_")[0]).split():
            if not link.join:
                yield from members.of_type(kind)
                continue
            for name in targets.split("|"):
                for target in values_at(parent.values, name):
                    is_name = target == parent.values.get("name")
                    for child in members.pointing_at(kind, path, target):
                        if not is_name or self._share_scope(parent, child):
                            yield child

    def _share_scope(self, one: Member, other: Member) -> bool:
        pairs = [(one.values.get(name), other.values.get(name)) for name in _SCOPES]
        # Another configuration of the provider may be another account.
        providers = self._providers
        pairs.append(
            (providers.get(without_keys(one.address)), providers.get(without_keys(other.address)))
        )
        return all(str(a).lower() == str(b).lower() for a, b in pairs if a and b)

    def _wanted(self, parent: Member, name: str) -> Json:
        """The attribute as the plan leaves it."""
        change = self._planned.get(parent.address)
        if not change or change.actions != ("update",):
            return parent.values.get(name)
        is_unknown = has_mark(member(change.after_unknown, name))
        return member(parent.values if is_unknown else change.after, name)

    def _is_changing(self, address: str) -> bool:
        return address in self._planned and self._planned[address].actions != ("no-op",)

    @cached_property
    def _planned(self) -> dict[str, ValueChange]:
        return {e.address: e.change for e in self._plan.resource_changes or () if not e.deposed}

    @cached_property
    def _providers(self) -> dict[str, str]:
        return {
            f"{prefix}{each.get('address')}": _alias(str(key))
            for prefix, module in self._plan.configured_modules()
            for each in objects_in(module.get("resources"))
            if (key := each.get("provider_config_key"))
        }


@cache
def _links_of(kind: str) -> dict[str, list[Link]]:
    by_attribute = defaultdict(list)
    for link in LINKS:
        if any(fnmatchcase(kind, glob) for glob in link.parents.split()):
            by_attribute[link.attribute].append(link)
    return by_attribute


def _alias(provider_key: str) -> str:
    return provider_key.rpartition(":")[2].partition(".")[2] or "default"


def _entries(attribute: Json) -> list[Json]:
    if isinstance(attribute, dict):
        return [{"key": key, "value": each} for key, each in attribute.items()]
    return attribute if isinstance(attribute, list) else [attribute] if attribute else []


def _makes(claim: Claim, part: Json) -> bool:
    return not claim.link.removes and fits(claim.pattern, part)


def _key(link: Link, part: Json) -> str:
    return canonical(picked(part, link.key))


def _is_all_there(claims: list[Claim], link: Link, now: Values) -> bool:
    own = [claim.pattern for claim in claims if claim.link is link]
    return bool(own) and all(any(fits(each, part) for part in now.values()) for each in own)


def _with_before(change: ValueChange, values: Values) -> ValueChange:
    """Entries move, and masks go by position. So an attribute with a secret is hidden whole."""
    masks = (change.before_sensitive, change.after_sensitive)
    hidden = {n: True for n in values if any(has_mark(member(mask, n)) for mask in masks)}
    old, new = (mask | hidden if isinstance(mask, dict) else mask or hidden for mask in masks)
    return structs.replace(
        change, before=change.before | values, before_sensitive=old, after_sensitive=new
    )
