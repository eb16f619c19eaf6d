"""Which versions of each engine, provider and module the stacks use, and who is behind."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from django.db.models import QuerySet

from apps.fleet.survey import examinations_of, latest_plans_of, listed, stacks_within
from apps.fleet.uses import Kind, Use, rank_of, uses_of
from apps.stacks.models import Stack

Concern = Literal["behind", "unpinned"]
Standing = Literal["newest", "behind", "not_compared"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Release:
    version: str
    standing: Standing
    uses: list[Use]

    @property
    def stacks(self) -> list[Stack]:
        return _stacks_of(self.uses)

    @property
    def unpinned(self) -> list[Stack]:
        return _stacks_of(use for use in self.uses if use.pin.holds is False)


@dataclass(frozen=True)
class Component:
    kind: Kind
    name: str
    newest: str  # Empty if none of its versions can be compared.
    releases: list[Release]  # Newest first.

    @property
    def stacks(self) -> set[Stack]:
        return {stack for release in self.releases for stack in release.stacks}

    @property
    def behind(self) -> set[Stack]:
        older = (release for release in self.releases if release.standing == "behind")
        return {stack for release in older for stack in release.stacks}

    @property
    def unpinned(self) -> set[Stack]:
        return {stack for release in self.releases for stack in release.unpinned}


@dataclass(frozen=True)
class Versions:
    components: list[Component]
    # Those in scope that neither the doctor nor a plan has told anything of.
    unseen: list[Stack]


def versions_across(
    visible: QuerySet[Stack], *, kind: str = "", name: str = "", only: str = "", **scope: str
) -> Versions:
    """The newest is that of all active visible stacks, so that no filter hides being behind.

    `only` is a `Concern`, or empty.
    """
    fleet = visible.filter(archived_at=None)
    examined, plans = examinations_of(fleet), latest_plans_of(fleet)
    in_scope = set(stacks_within(fleet, **scope).values_list("pk", flat=True))
    grouped: dict[tuple[Kind, str], list[Use]] = defaultdict(list)
    unseen = []
    for stack in listed(fleet):
        uses = list(uses_of(stack, examined.get(stack.pk), plans.get(stack.pk)))
        if not uses and stack.pk in in_scope:
            unseen.append(stack)
        for use in uses:
            if kind in ("", use.kind) and name in ("", use.name):
                grouped[use.kind, use.name].append(use)
    in_order = sorted(grouped, key=lambda key: (KINDS.index(key[0]), key[1]))
    components = (_component(grouped[key], in_scope, only) for key in in_order)
    return Versions([each for each in components if each.releases], unseen)


def _component(uses: list[Use], in_scope: set[int], only: str) -> Component:
    ranks = {use.version: rank_of(use.version) if use.is_identified else None for use in uses}
    in_order = sorted(ranks, key=lambda version: (ranks[version] or (), version), reverse=True)
    top = ranks[in_order[0]]
    wanted: dict[str, list[Use]] = defaultdict(list)
    for use in uses:
        if use.stack.pk in in_scope and (only != "unpinned" or use.pin.holds is False):
            wanted[use.version].append(use)
    releases = []
    for version in in_order:
        rank = ranks[version]
        standing: Standing = "not_compared" if not rank else "newest" if rank == top else "behind"
        if version in wanted and (only != "behind" or standing == "behind"):
            releases.append(Release(version, standing, wanted[version]))
    return Component(uses[0].kind, uses[0].name, in_order[0] if top else "", releases)


def _stacks_of(uses: Iterable[Use]) -> list[Stack]:
    return list(dict.fromkeys(use.stack for use in uses))
