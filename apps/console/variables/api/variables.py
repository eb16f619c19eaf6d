"""A stack's variables. A secret's value is never in a reply."""

from django.db import transaction
from django.http import HttpResponse
from ninja import Field, Query, Status

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch
from apps.console.shared.api.lookups import administered_stack, found
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.console.variables.api.schemas import (
    ROTATES,
    PastedRowOut,
    PastedTextIn,
    PasteIn,
    VariableIn,
    VariableOut,
)
from apps.core.errors import Conflict
from apps.stacks.models import Stack, Variable
from apps.stacks.services.stacks import stack_lock
from apps.stacks.services.variable_pastes import Row, paste_read, variables_paste
from apps.stacks.services.variables import variable_delete, variable_edit, variable_set

router = Router()


class VariablesQuery(Paging):
    name: str | None = None
    kind: Variable.Kind | None = None
    phase: Variable.Phase | None = None
    secret: bool | None = None


class WhichVariable(Body):
    kind: Variable.Kind | None = Field(None, description="Needed only if the name is set twice")
    phase: Variable.Phase | None = None


class VariablePatch(Patch):
    name: str = ""
    value: str = ""
    kind: Variable.Kind = Variable.Kind.TERRAFORM
    secret: bool = Field(False, description="Unmarking a secret takes a new value")
    rotates: bool = Field(False, description=ROTATES)
    hcl: bool = False
    phase: Variable.Phase = Variable.Phase.BOTH


@router.get("/stacks/{slug}/variables", response=list[VariableOut])
def list_variables(
    request: ApiRequest, response: HttpResponse, slug: str, query: Query[VariablesQuery]
) -> list[Variable]:
    chosen = query.matching(name="name", kind="kind", phase="phase", secret="secret")
    return query.cut(request.auth.stack(slug).variables.filter(chosen), request, response)


@router.post("/stacks/{slug}/variables", response=list[VariableOut])
def paste_variables(request: ApiRequest, slug: str, body: PasteIn) -> list[Variable]:
    """Sets every variable of a .tfvars, .tfvars.json or .env file, or none."""
    stack = administered_stack(request, slug)
    return variables_paste(actor=request.auth.actor, owner=stack, **body.model_dump())


@router.post("/stacks/{slug}/variables-preview", response=list[PastedRowOut])
def preview_variables(request: ApiRequest, slug: str, body: PastedTextIn) -> list[Row]:
    """What pasting this file would do. It saves nothing, and gives back no value."""
    stack = administered_stack(request, slug)
    return paste_read(actor=request.auth.actor, owner=stack, **body.model_dump())


@router.put("/stacks/{slug}/variables/{name}", response=VariableOut)
def set_variable(request: ApiRequest, slug: str, name: str, body: VariableIn) -> Variable:
    stack = request.auth.stack(slug)
    return variable_set(actor=request.auth.actor, stack=stack, name=name, **body.model_dump())


@router.patch("/stacks/{slug}/variables/{name}", response=VariableOut)
@transaction.atomic
def change_variable(
    request: ApiRequest, slug: str, name: str, which: Query[WhichVariable], body: VariablePatch
) -> Variable:
    stack = stack_lock(administered_stack(request, slug).pk)
    variable = _variable(stack, name, which)
    # Passing a stored secret back in would let `secret: false` reveal it.
    unsaid = {"value": variable.shown_value or "", "rotates": None}
    values = body.over(variable) | unsaid | body.given()
    return variable_edit(actor=request.auth.actor, owner=stack, variable=variable, **values)


@router.delete("/stacks/{slug}/variables/{name}", response={204: None})
def delete_variable(
    request: ApiRequest, slug: str, name: str, which: Query[WhichVariable]
) -> Status[None]:
    variable = _variable(administered_stack(request, slug), name, which)
    variable_delete(actor=request.auth.actor, variable=variable)
    return Status(204, None)


def _variable(stack: Stack, name: str, which: WhichVariable) -> Variable:
    candidates = stack.variables.filter(**which.model_dump(exclude_none=True))
    variable = found(candidates, name=name)
    if candidates.filter(name=name).count() > 1:
        raise Conflict(f"{name} is set more than once. Say which with `kind` and `phase`.")
    return variable
