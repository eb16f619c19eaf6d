from collections.abc import Collection

from django.db import transaction
from ninja import Router, Status

from apps.accounts.models import Role
from apps.console.api.auth import ApiRequest
from apps.console.api.schemas import (
    ERRORS,
    DependencyOut,
    MetricsOut,
    StackIn,
    StackOut,
    VariableIn,
    VariableOut,
)
from apps.core.errors import Invalid
from apps.drift.selectors import standings_of
from apps.governance.metrics import StackMetrics, stack_metrics
from apps.stacks.models import Environment, Stack, Variable
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.repositories import repository_find_or_add
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_set

router = Router()


@router.get("/stacks", response={200: list[StackOut], **ERRORS})
def list_stacks(request: ApiRequest) -> list[dict[str, object]]:
    stacks = request.auth.stacks().select_related("environment", "repository")
    return _described(list(stacks.prefetch_related("tags")))


@router.post("/stacks", response={201: StackOut, **ERRORS})
def create_stack(request: ApiRequest, body: StackIn) -> Status[dict[str, object]]:
    actor = request.auth.actor
    if (environment := Environment.objects.filter(slug=body.environment).first()) is None:
        raise Invalid(f"There is no environment named {body.environment}.", field="environment")
    request.auth.require(Role.ADMIN, environment)
    with transaction.atomic():
        stack = stack_create(
            actor=actor,
            environment=environment,
            repository=repository_find_or_add(actor=actor, name_or_url=body.repository),
            **body.model_dump(exclude={"environment", "repository"}),
        )
    return Status(201, _described([stack])[0])


@router.get("/stacks/{slug}", response={200: StackOut, **ERRORS})
def get_stack(request: ApiRequest, slug: str) -> dict[str, object]:
    return _described([request.auth.stack(slug)])[0]


@router.put("/stacks/{slug}/dependencies/{upstream}", response={200: DependencyOut, **ERRORS})
def add_dependency(request: ApiRequest, slug: str, upstream: str) -> dict[str, str]:
    access = request.auth
    dependency_add(actor=access.actor, stack=access.stack(slug), upstream=access.stack(upstream))
    return {"stack": slug, "upstream": upstream}


@router.put("/stacks/{slug}/variables/{name}", response={200: VariableOut, **ERRORS})
def set_variable(request: ApiRequest, slug: str, name: str, body: VariableIn) -> Variable:
    stack = request.auth.stack(slug)
    return variable_set(actor=request.auth.actor, stack=stack, name=name, **body.model_dump())


@router.get("/stacks/{slug}/metrics", response={200: MetricsOut, **ERRORS})
def get_metrics(request: ApiRequest, slug: str) -> StackMetrics:
    return stack_metrics(request.auth.stack(slug))


def _described(stacks: Collection[Stack]) -> list[dict[str, object]]:
    standings = standings_of(stacks)
    return [
        {
            **vars(stack),
            "environment": stack.environment.slug,
            "repository": stack.repository.url,
            "tags": [tag.name for tag in stack.tags.all()],
            "drift": standings[stack.pk].status,
        }
        for stack in stacks
    ]
