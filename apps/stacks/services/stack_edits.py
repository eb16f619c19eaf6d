"""A change to a stack's settings, checked and worked out before anything is saved."""

import posixpath
from collections.abc import Collection, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import TypedDict

from django.db.models import prefetch_related_objects

from apps.accounts.models import Team
from apps.audit.services import changes_between
from apps.core.errors import Forbidden, Invalid, validate
from apps.stacks.git_input import checking
from apps.stacks.models import Repository, Stack, VariableSet
from apps.stacks.permissions import Access
from apps.stacks.selectors import tag_names
from apps.stacks.services.commands import COMMAND_SETTINGS, commands_cleaned, commands_counted
from apps.stacks.services.documentation import documentation_cleaned
from apps.stacks.services.promotion import first_stack_named
from apps.stacks.services.tags import tag_cleaned
from iacportal import git
from iacportal.tools.capabilities import too_old

MAX_PATHS = 100
# Checking these costs a query each, and a saved stack cannot come by a bad one.
_SOUND_ONCE_SAVED = ("slug", "environment", "repository", "owner_team", "promoted_from")


class StackSettings(TypedDict, total=False):
    """What can change later. The name and environment cannot: roles and history rest on them."""

    description: str
    repository: Repository
    branch: str
    path: str
    engine: str
    engine_version: str
    workspace: str
    var_files: list[str]
    backend_files: list[str]
    watch_paths: list[str]
    documentation_paths: list[str]
    state_mode: str
    lock_timeout_seconds: int
    plan_timeout_seconds: int
    apply_timeout_seconds: int | None
    before_plan: list[str]
    after_plan: list[str]
    parallelism: int | None
    # Another stack's name.
    promoted_from: str | None
    owner_team: Team | None
    tags: list[str]


@dataclass(frozen=True)
class StackEdit:
    old: Stack
    new: Stack
    old_tags: list[str]
    tags: list[str]
    old_sets: list[VariableSet]
    sets: list[VariableSet]

    @property
    def gained(self) -> list[VariableSet]:
        return [each for each in self.sets if each not in self.old_sets]

    @property
    def lost(self) -> list[VariableSet]:
        return [each for each in self.old_sets if each not in self.sets]

    @property
    def described(self) -> dict[str, object]:
        return _described(self.new, self.tags, self.sets)

    @property
    def changes(self) -> dict[str, dict[str, object]]:
        """With the commands' text, so only for the stack's administrators."""
        return changes_between(_described(self.old, self.old_tags, self.old_sets), self.described)

    @property
    def audited_changes(self) -> dict[str, dict[str, object]]:
        changes = self.changes
        for name in changes.keys() & COMMAND_SETTINGS:
            before, after = (commands_counted(getattr(each, name)) for each in (self.old, self.new))
            changes[name] = {"before": before, "after": after}
        return changes


class Editor:
    """Works out edits of these stacks, with no query for each. It checks no role on them."""

    def __init__(self, access: Access, stacks: Collection[Stack]) -> None:
        self._access = access
        self.tags = tag_names([stack.pk for stack in stacks if stack.pk])
        prefetch_related_objects(list(stacks), "promoted_from")
        environment_ids = {stack.environment_id for stack in stacks}
        self._sets = list(VariableSet.objects.filter(environment__in=environment_ids))

    def edit(self, stack: Stack, values: StackSettings) -> StackEdit:
        old_tags = tags = self.tags[stack.pk]
        if "tags" in values:
            names = _entries(values["tags"], "tags")
            tags = sorted({tag_cleaned(name, field="tags") for name in names})
        old_sets, sets = (
            [each for each in self._sets if each.reaches(stack, held)] for held in (old_tags, tags)
        )
        new = _changed(stack, values)
        if "promoted_from" in values:
            new.promoted_from = first_stack_named(self._access, stack, values["promoted_from"])
        edit = StackEdit(stack, new, old_tags, tags, old_sets, sets)
        # Either would let a stack's administrator choose which of the portal's secrets it gets.
        if (moved := edit.gained + edit.lost) and not self._access.is_portal_admin:
            raise SetTagForbidden(
                f"The tag {moved[0].tag} attaches a variable set, so only an administrator of "
                f"the whole portal can {'add' if edit.gained else 'remove'} it."
            )
        return edit


class SetTagForbidden(Forbidden):
    code = "tag_attaches_set"


def files_in_repository(stack: Stack, names: Iterable[str]) -> list[str]:
    """Paths given from the stack's folder, as seen from the repository's root."""
    return [git.clean_path(posixpath.normpath(posixpath.join(stack.path, n))) for n in names]


def _changed(original: Stack, values: StackSettings) -> Stack:
    stack = copy(original)
    for name, value in values.items():
        if name not in ("tags", "promoted_from"):
            setattr(stack, name, value)
    with checking("branch"):
        stack.branch = git.clean_ref(stack.branch)
    with checking("path"):
        stack.path = git.clean_path(stack.path)
    for field in ("var_files", "backend_files"):
        setattr(stack, field, _entries(getattr(stack, field), field))
        with checking(field):
            files_in_repository(stack, getattr(stack, field))
    with checking("watch_paths"):
        stack.watch_paths = [git.clean_path(p) for p in _entries(stack.watch_paths, "watch_paths")]
    patterns = _entries(stack.documentation_paths, "documentation_paths")
    stack.documentation_paths = documentation_cleaned(patterns)
    for field in COMMAND_SETTINGS:
        setattr(stack, field, commands_cleaned(getattr(stack, field), field))
    validate(stack, exclude=_SOUND_ONCE_SAVED if stack.pk else ())
    if stack.engine_version and (problem := too_old(stack.engine, stack.engine_version)):
        raise Invalid(problem, field="engine_version")
    return stack


def _entries(entries: Sequence[str], field: str) -> list[str]:
    if len(entries) > MAX_PATHS:
        raise Invalid(f"Give at most {MAX_PATHS} entries.", field=field)
    return [entry.strip() for entry in entries if entry.strip()]


def _described(stack: Stack, tags: list[str], sets: list[VariableSet]) -> dict[str, object]:
    return {
        **{name: getattr(stack, name) for name in StackSettings.__annotations__ if name != "tags"},
        "repository": stack.repository.name,
        "owner_team": stack.owner_team.name if stack.owner_team else None,
        "promoted_from": stack.promoted_from.slug if stack.promoted_from else None,
        "tags": tags,
        "variable_sets": [each.name for each in sets],
    }
