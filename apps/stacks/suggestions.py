"""The stacks that a scan's root modules probably stand for."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.utils.text import slugify

from apps.core import keys
from apps.stacks.models import RESERVED_SLUGS, Environment, Scan, Stack

# Folders that only group others, and so add nothing to a name.
_GROUPING_FOLDERS = {
    *("live", "env", "envs", "environments", "stacks", "deployments"),
    *("terraform", "tf", "tofu", "infra", "infrastructure"),
}
_SPELLINGS = {
    **dict.fromkeys(("production", "prd"), "prod"),
    **dict.fromkeys(("development", "develop"), "dev"),
    **dict.fromkeys(("stage", "stg"), "staging"),
}
_MAX_NAME_LENGTH = 70


@dataclass(frozen=True)
class Suggestion:
    path: str
    backend: str
    var_files: list[str]
    slug: str
    environment: Environment | None
    var_file: str
    existing: list[Stack]

    @property
    def key(self) -> str:
        """The same in every listing of a scan, even when other rows come and go."""
        return keys.sha256(f"{self.path}\0{self.var_file}")[:12]

    @property
    def has_local_state(self) -> bool:
        return self.backend == "local"


def suggestions_for(scan: Scan) -> list[Suggestion]:
    environments = list(Environment.objects.all())
    stacks = list(scan.repository.stacks.all())
    taken = RESERVED_SLUGS | set(Stack.objects.values_list("slug", flat=True))
    suggestions = []
    for root in scan.roots:
        uses = list(_uses(root, environments))
        for environment, var_file in uses:
            existing = [
                stack
                for stack in stacks
                if stack.path == root["path"]
                and (len(uses) == 1 or stack.environment == environment)
            ]
            slug = _unused(_name(root["path"], environment, scan.repository.name), taken)
            taken.add(slug)
            suggestions.append(
                Suggestion(
                    **root, slug=slug, environment=environment, var_file=var_file, existing=existing
                )
            )
    return suggestions


def _uses(
    root: Mapping[str, Any], environments: Sequence[Environment]
) -> Iterator[tuple[Environment | None, str]]:
    """Each environment that a root seems to serve, with the var file for it."""
    var_files = {
        environment: name
        for name in root["var_files"]
        if (environment := _named_in(name, environments))
    }
    if environment := _named_in(root["path"], environments):
        yield environment, var_files.get(environment, "")
    elif var_files and not root["backend"]:
        # Only where the portal keeps state: stacks that share a backend block would share one.
        yield from var_files.items()
    else:
        yield None, ""


def _named_in(text: str, environments: Iterable[Environment]) -> Environment | None:
    words = _spelled_alike(text)
    named = [each for each in environments if _spelled_alike(each.slug) in words]
    return max(named, key=lambda each: len(each.slug), default=None)


def _spelled_alike(text: str) -> str:
    """Words between spaces, so that `in` matches whole ones only."""
    words = re.findall(r"[a-z0-9]+", text.lower().replace("non-prod", "nonprod"))
    return f" {' '.join(_SPELLINGS.get(word, word) for word in words)} "


def _name(path: str, environment: Environment | None, repository_name: str) -> str:
    suffix = environment.slug if environment else ""
    folders = [
        folder
        for folder in path.lower().split("/")
        if folder not in _GROUPING_FOLDERS and _spelled_alike(folder) != _spelled_alike(suffix)
    ]
    name = slugify("-".join(folders)) or slugify(repository_name) or "stack"
    if suffix and _spelled_alike(suffix) not in _spelled_alike(name):
        name = f"{name}-{suffix}"
    return name[-_MAX_NAME_LENGTH:].lstrip("-_")


def _unused(name: str, taken: set[str]) -> str:
    if name not in taken:
        return name
    return next(numbered for n in count(2) if (numbered := f"{name}-{n}") not in taken)
