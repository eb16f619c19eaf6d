"""The shape of a provider's tables, and everything that they say about one resource type."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, Generic, TypeVar

from msgspec import Struct

from iacportal.tf.formats.plan import ResourceChange, ValueChange
from iacportal.tf.policy.risk.subject import Check, values_at

T = TypeVar("T")

# By the first word of a type. Tables are only imported for the providers that a plan uses.
_TABLE_MODULES = {
    "aws": "aws",
    "azurerm": "azure",
    "azuread": "azure",
    "azapi": "azure",
    "google": "google",
    "kubernetes": "kubernetes",
    "kubectl": "kubernetes",
    "helm": "kubernetes",
}
# Types that can hold any object, with the path that says which. Tables name them "TYPE/KIND".
_KIND_PATHS = {
    "kubernetes_manifest": "manifest.kind",
    "kubectl_manifest": "kind",
    "azapi_resource": "type",
}
_DATA_STORES = ("database", "disk", "bucket")
# These are replaced without loss to the store that they belong to.
_PARTS_OF_A_STORE = ("_cluster_instance", "_replica", "_global_cluster")


class Guard(Struct, frozen=True):
    """A resource that is itself a protection, so that deleting it switches that off."""

    what: str
    target: str = ""  # The attributes that name what it protects.


class Tables(Struct, frozen=True):
    """Types are given as lists separated by spaces, and may hold `*`."""

    critical: Mapping[str, str]  # From a kind in `removals.LOSSES` to its types.
    checks: Sequence[Mapping[str, Sequence[Check]]] = ()
    guards: Mapping[str, Guard] = {}
    sizes: Mapping[str, str] = {}  # The paths that hold an instance size.
    tags: str = "tags"
    regions: str = "region location"
    renewed: str = ""  # Critical types whose replacement is routine, and loses nothing.


class Profile(Struct, frozen=True):
    kind: str
    guard: Guard | None
    checks: list[tuple[Check, frozenset[str]]]  # Each with the attributes that it reads.
    create_checks: list[Check]
    attributes: frozenset[str]
    sizes: str
    tables: Tables


class _Index(Generic[T]):
    def __init__(self, rows: list[tuple[str, T]]) -> None:
        self._exact: dict[str, list[T]] = {}
        self._patterns: list[tuple[str, T]] = []
        for types, row in rows:
            for name in types.split():
                if "*" in name:
                    self._patterns.append((name, row))
                else:
                    self._exact.setdefault(name, []).append(row)

    def rows(self, name: str) -> list[T]:
        matching = (row for pattern, row in self._patterns if fnmatchcase(name, pattern))
        return [*self._exact.get(name, ()), *matching]


class _Provider:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.kinds = _Index([(types, kind) for kind, types in tables.critical.items()])
        self.checks = _Index([row for table in tables.checks for row in table.items()])
        self.guards = _Index(list(tables.guards.items()))
        self.sizes = _Index(list(tables.sizes.items()))


@cache
def _provider(module: str) -> _Provider:
    return _Provider(import_module(f"iacportal.tf.policy.risk.providers.{module}").TABLES)


def profile_of(resource: ResourceChange) -> Profile:
    name = resource.type
    if name in _KIND_PATHS:
        change = resource.change
        for kind in values_at(change.before or change.after, _KIND_PATHS[name])[:1]:
            name += f"/{str(kind).partition('@')[0]}"
    return _profile(name)


@lru_cache(maxsize=4096)
def _profile(name: str) -> Profile:
    module = _TABLE_MODULES.get(name.partition("_")[0], "others")
    if module == "kubernetes":
        name = name.removesuffix("_v1")
    provider = _provider(module)
    checks = [
        (check, frozenset(path.partition(".")[0] for path in check.paths()))
        for row in provider.checks.rows(name)
        for check in row
    ]
    return Profile(
        kind=next(iter(provider.kinds.rows(name)), ""),
        guard=next(iter(provider.guards.rows(name)), None),
        checks=checks,
        create_checks=[check for check, _ in checks if check.judges_creates()],
        attributes=frozenset().union(*(attributes for _, attributes in checks)),
        sizes=" ".join(provider.sizes.rows(name)),
        tables=provider.tables,
    )


def data_store_kind(resource_type: str, values: dict[str, Any]) -> str:
    """For a resource outside any plan. Empty unless data would be lost with it."""
    # The tables answer for a planned resource, so this one is shown to them as if it were one.
    planned = ResourceChange(ValueChange(("create",), after=values), type=resource_type)
    kind = profile_of(planned).kind
    return kind if kind in _DATA_STORES and not resource_type.endswith(_PARTS_OF_A_STORE) else ""
