"""A token's scope in the names that people use. The token itself keeps IDs."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from apps.accounts.models import ApiToken, Role
from apps.core.actor import Scope
from apps.core.errors import Invalid
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access

_GONE = "(deleted)"


@dataclass(frozen=True)
class NamedToken:
    token: ApiToken

    @property
    def environments(self) -> list[str]:
        return _slugs(Environment.objects.all(), self.token.environment_ids)

    @property
    def stacks(self) -> list[str]:
        return _slugs(Stack.objects.all(), self.token.stack_ids)


def environments_seen(access: Access) -> QuerySet[Environment]:
    by_role = Q(pk__in=access.environments(Role.VIEWER))
    return Environment.objects.filter(by_role | Q(pk__in=access.stacks().values("environment")))


def scope_named(
    access: Access,
    *,
    roles: Collection[str],
    environments: Collection[str],
    stacks: Collection[str],
) -> Scope:
    return Scope(
        frozenset(map(str, roles)),
        _ids(environments_seen(access), environments, "environment"),
        _ids(access.stacks(), stacks, "stack"),
    )


def _ids(
    visible: QuerySet[Environment] | QuerySet[Stack], slugs: Collection[str], noun: str
) -> frozenset[int]:
    ids = dict(visible.values_list("slug", "pk")) if slugs else {}
    if unknown := set(slugs) - set(ids):
        raise Invalid(
            f"There is no {noun} named {min(unknown)}, or you have no role on it.", field=f"{noun}s"
        )
    return frozenset(ids[slug] for slug in slugs)


def _slugs(rows: QuerySet[Environment] | QuerySet[Stack], ids: list[int]) -> list[str]:
    slugs = dict(rows.filter(pk__in=ids).values_list("pk", "slug"))
    return sorted(slugs.get(pk, _GONE) for pk in ids)
