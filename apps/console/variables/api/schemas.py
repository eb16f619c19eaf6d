"""What the calls for a stack's variables and for a set's have in common."""

from typing import Any

from ninja import Field, Schema

from apps.console.shared.api.schemas import Body
from apps.stacks.models import Variable
from apps.stacks.services.variable_pastes import Row, Syntax
from apps.stacks.services.variables import may_edit

ROTATES = "For a secret `env` variable: a new value leaves waiting plans good"


class VariableIn(Body):
    value: str = Field(description="Empty keeps a secret's value")
    kind: Variable.Kind = Variable.Kind.TERRAFORM
    secret: bool | None = Field(None, description="Left out, a secret stays secret")
    rotates: bool | None = Field(None, description=f"{ROTATES}. Left out, it stays as it is")
    hcl: bool = False
    phase: Variable.Phase = Variable.Phase.BOTH


class VariableOut(Schema):
    name: str
    kind: Variable.Kind
    secret: bool
    rotates: bool = Field(description=ROTATES)
    hcl: bool
    phase: Variable.Phase
    value: str | None = Field(description="Null for a secret, and unless you may edit it")

    @staticmethod
    def resolve_value(variable: Variable, context: dict[str, Any]) -> str | None:
        return variable.shown_value if may_edit(context["request"].auth, variable.owner) else None


class PastedTextIn(Body):
    syntax: Syntax = "tfvars"
    text: str


class PasteIn(PastedTextIn):
    secret: bool = Field(False, description="Store all as secrets. Otherwise each is guessed")
    secret_by_name: dict[str, bool] = Field({}, description="It beats `secret` and the guess")


class PastedRowOut(Schema):
    name: str
    kind: Variable.Kind = Field(alias="draft.kind")
    effect: str = Field(description="`add`, `replace`, or `skip` for a secret's empty value")
    secret: bool
    why_secret: str

    @staticmethod
    def resolve_secret(row: Row) -> bool:
        return bool(row.why_secret)
