"""A stack's general settings, and archiving."""

from datetime import datetime
from typing import Any

from django.db import transaction
from ninja import Field, Schema

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch, Trimmed
from apps.console.shared.api.lookups import administered_stack, team_named
from apps.console.shared.api.schemas import Router
from apps.stacks.models import Stack
from apps.stacks.services.commands import commands_shown
from apps.stacks.services.promotion import UNSEEN_STACK, first_stack_shown
from apps.stacks.services.repositories import repository_find_or_add
from apps.stacks.services.stacks import stack_lock, stack_set_archived, stack_update

router = Router()

HIDDEN_COMMANDS = "Null if there are some, and you do not administer the stack"
FIRST_STACK = f"The name of the stack that goes first, or `{UNSEEN_STACK}`"


class StackSettingsPatch(Patch):
    """The name and the environment cannot change."""

    description: Trimmed = ""
    owner_team: str | None = None
    tags: list[str] = []
    repository: str = Field("", description="The name of a repository, or its URL")
    branch: str = ""
    path: str = ""
    engine: Stack.Engine = Stack.Engine.TOFU
    engine_version: str = ""
    workspace: str = ""
    var_files: list[str] = []
    backend_files: list[str] = []
    watch_paths: list[str] = []
    documentation_paths: list[str] = []
    promoted_from: str | None = Field(None, description=FIRST_STACK)
    state_mode: Stack.StateMode = Stack.StateMode.AUTO
    lock_timeout_seconds: int = 0
    plan_timeout_seconds: int = 0
    apply_timeout_seconds: int | None = Field(None, description="Null is no limit")
    parallelism: int | None = Field(None, description="Null is the engine's default")
    before_plan: list[str] = Field([], description="Shell commands")
    after_plan: list[str] = Field([], description="Shell commands")


class StackSettingsOut(Schema):
    slug: str
    environment: str = Field(alias="environment.slug")
    description: str
    owner_team: str | None = Field(None, alias="owner_team.name")
    tags: list[str]
    repository: str = Field(alias="repository.name")
    branch: str
    path: str
    engine: Stack.Engine
    engine_version: str
    workspace: str
    var_files: list[str]
    backend_files: list[str]
    watch_paths: list[str]
    documentation_paths: list[str]
    promoted_from: str | None = Field(description=FIRST_STACK)
    state_mode: Stack.StateMode
    lock_timeout_seconds: int
    plan_timeout_seconds: int
    apply_timeout_seconds: int | None
    parallelism: int | None
    before_plan: list[str] | None = Field(description=HIDDEN_COMMANDS)
    after_plan: list[str] | None = Field(description=HIDDEN_COMMANDS)
    archived_at: datetime | None

    @staticmethod
    def resolve_tags(stack: Stack) -> list[str]:
        return [tag.name for tag in stack.tags.all()]

    @staticmethod
    def resolve_promoted_from(stack: Stack, context: dict[str, Any]) -> str | None:
        return first_stack_shown(context["request"].auth, stack)

    @staticmethod
    def resolve_before_plan(stack: Stack, context: dict[str, Any]) -> list[str] | None:
        return commands_shown(context["request"].auth, stack, stack.before_plan)

    @staticmethod
    def resolve_after_plan(stack: Stack, context: dict[str, Any]) -> list[str] | None:
        return commands_shown(context["request"].auth, stack, stack.after_plan)


@router.get("/stacks/{slug}/settings", response=StackSettingsOut)
def get_stack_settings(request: ApiRequest, slug: str) -> Stack:
    return request.auth.stack(slug)


@router.patch("/stacks/{slug}/settings", response=StackSettingsOut)
@transaction.atomic
def change_stack_settings(request: ApiRequest, slug: str, body: StackSettingsPatch) -> Stack:
    # Adding a repository takes the audit chain's lock, which must come after the stack's.
    stack = stack_lock(administered_stack(request, slug).pk)
    actor, values = request.auth.actor, body.given()
    if "repository" in values:
        values["repository"] = repository_find_or_add(actor=actor, name_or_url=body.repository)
    if "owner_team" in values:
        values["owner_team"] = team_named(body.owner_team, field="owner_team")
    return stack_update(actor=actor, stack=stack, **values)


@router.post("/stacks/{slug}/archive", response=StackSettingsOut)
def archive_stack(request: ApiRequest, slug: str) -> Stack:
    """It keeps its state and history, and takes no plans or applies."""
    stack = request.auth.stack(slug)
    return stack_set_archived(actor=request.auth.actor, stack=stack, archived=True)


@router.post("/stacks/{slug}/restore", response=StackSettingsOut)
def restore_stack(request: ApiRequest, slug: str) -> Stack:
    stack = request.auth.stack(slug)
    return stack_set_archived(actor=request.auth.actor, stack=stack, archived=False)
