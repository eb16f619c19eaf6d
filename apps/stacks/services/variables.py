import re
from collections.abc import Iterable
from typing import Literal

from django.db import transaction

from apps.accounts.models import Role
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Invalid, validate
from apps.stacks.models import Stack, Variable
from apps.stacks.services.stacks import stack_lock_as, stack_record
from apps.stacks.services.variable_events import LOOKS_SECRET, described
from iacportal.tf import varfiles
from iacportal.tf.errors import TfError

Kind, Phase = Variable.Kind, Variable.Phase

MAX_VALUE_BYTES = 2**20
# Linux refuses to start a program with a longer environment entry.
MAX_ENV_BYTES = 120_000
MAX_PASTED_VARIABLES = 500
MAX_REMEMBERED_SECRETS = 1000

# Kinds that reach the engine through its environment, and so can differ between plan and apply.
ENVIRONMENT_KINDS = (Kind.ENV, Kind.FILE)

_HCL_NAME = re.compile(r"[^\W\d][\w-]*")
_ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# These would switch off locking or refresh, move the state or providers, or print secrets.
_RESERVED_ENV = re.compile(
    r"PATH|HOME|TMPDIR|LD_\w+|TF_CLI_\w+|TF_LOG\w*|TF_PLUGIN_CACHE\w*|TF_VAR_\w*|TF_DATA_DIR"
    r"|TF_WORKSPACE|TF_INPUT|TF_IN_AUTOMATION|TF_ENCRYPTION|TF_REATTACH_PROVIDERS|TERRAFORM_CONFIG"
)


@transaction.atomic
def variable_set(
    *,
    actor: Actor,
    stack: Stack,
    name: str,
    value: str,
    kind: str = Kind.TERRAFORM,
    secret: bool = False,
    hcl: bool = False,
    phase: str = Phase.BOTH,
    is_new_value: bool = True,
) -> Variable:
    """Create or replace the variable of this kind, name and phase."""
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    kind, name = _stored_as(kind, name)
    _check(name=name, value=value, kind=kind, hcl=hcl, phase=phase)
    old = stack.variables.filter(kind=kind, name=name, phase=phase).first()
    before = described(old, hide=secret) if old else None
    variable = old or Variable(stack=stack, kind=kind, name=name, phase=phase)
    variable.value, variable.secret, variable.hcl = value, secret, hcl
    validate(variable)
    variable.save()
    details = {"name": name, "before": before, "after": described(variable, is_new=is_new_value)}
    stack_record(actor=actor, action="variable.set", stack=stack, details=details)
    return variable


@transaction.atomic
def variable_save(
    *,
    actor: Actor,
    stack: Stack,
    name: str,
    value: str,
    kind: str,
    secret: bool,
    hcl: bool,
    phase: str,
    variable: Variable | None = None,
) -> Variable:
    """Add a variable or edit `variable`, never replacing another. A blank keeps a secret."""
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    kind, name = _stored_as(kind, name)
    old = stack.variables.filter(pk=variable.pk).first() if variable else None
    keeps_secret = old is not None and old.secret and not value
    if old and keeps_secret:
        if not secret:
            raise Invalid("A secret is never shown. Give a new value to unmark it.", field="value")
        value = old.value
    if secret and not value:
        raise Invalid("Give the secret's value.", field="value")
    namesake = stack.variables.filter(kind=kind, name=name, phase=phase).first()
    if namesake and namesake != old:
        raise Invalid(f"{name} is already set. Edit it, or choose another name.", field="name")
    if old and not namesake:
        details = {"name": old.name, "before": described(old, hide=secret)}
        if name != old.name:
            details["renamed_to"] = name
        old.delete()
        stack_record(actor=actor, action="variable.deleted", stack=stack, details=details)
    return variable_set(
        actor=actor,
        stack=stack,
        name=name,
        value=value,
        kind=kind,
        secret=secret,
        hcl=hcl,
        phase=phase,
        is_new_value=not keeps_secret,
    )


@transaction.atomic
def variable_delete(*, actor: Actor, variable: Variable) -> None:
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=variable.stack)
    variable.delete()
    details = {"name": variable.name, "before": described(variable)}
    stack_record(actor=actor, action="variable.deleted", stack=stack, details=details)


@transaction.atomic
def variables_paste(
    *, actor: Actor, stack: Stack, text: str, syntax: Literal["tfvars", "env"], secret: bool = False
) -> list[Variable]:
    """All or nothing. A name that is secret now, or that looks secret, is stored as a secret."""
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    kind = Kind.ENV if syntax == "env" else Kind.TERRAFORM
    try:
        pasted = varfiles.parse_dotenv(text) if syntax == "env" else varfiles.parse_tfvars(text)
    except TfError as error:
        raise Invalid(str(error), field="text") from None
    if not 0 < len(pasted) <= MAX_PASTED_VARIABLES:
        raise Invalid(
            f"Paste between 1 and {MAX_PASTED_VARIABLES} variables; this has {len(pasted)}.",
            field="text",
        )
    secret_names = set(stack.variables.filter(secret=True).values_list("name", flat=True))
    variables = []
    for entry in pasted:
        was_secret = entry.name.removeprefix("TF_VAR_") in secret_names
        try:
            variable = variable_set(
                actor=actor,
                stack=stack,
                name=entry.name,
                value=entry.value,
                kind=kind,
                hcl=entry.hcl,
                secret=secret or was_secret or bool(LOOKS_SECRET.search(entry.name)),
            )
        except Invalid as error:
            raise Invalid(f"{entry.name}: {error.detail}", field="text") from None
        variables.append(variable)
    return variables


def paste_may_hold_secrets(stack: Stack, text: str) -> bool:
    secret_names = stack.variables.filter(secret=True).values_list("name", flat=True)
    return bool(LOOKS_SECRET.search(text)) or any(name in text for name in secret_names)


def secrets_remember(stack: Stack, variables: Iterable[Variable]) -> None:
    """Keep the secrets that an apply gets, so that later diffs can still hide them."""
    for value in {variable.value for variable in variables if variable.secret and variable.value}:
        stack.applied_secrets.update_or_create(
            fingerprint=keys.fingerprint(value), defaults={"value": value}
        )
    oldest = stack.applied_secrets.order_by("-used_at")[MAX_REMEMBERED_SECRETS:]
    stack.applied_secrets.filter(pk__in=list(oldest.values_list("pk", flat=True))).delete()


def variables_for(variables: Iterable[Variable], phase: str) -> list[Variable]:
    """What one phase gets. A variable for that phase alone beats one for both."""
    chosen: dict[tuple[str, str], Variable] = {}
    for variable in variables:
        namespace = "environment" if variable.kind in ENVIRONMENT_KINDS else variable.kind
        if variable.phase == phase:
            chosen[namespace, variable.name] = variable
        elif variable.phase == Phase.BOTH:
            chosen.setdefault((namespace, variable.name), variable)
    return list(chosen.values())


def _stored_as(kind: str, name: str) -> tuple[str, str]:
    if kind == Kind.ENV and name.startswith("TF_VAR_"):
        # As an environment variable it would reach the apply, where it can change the plan.
        return Kind.TERRAFORM, name.removeprefix("TF_VAR_")
    return kind, name


def _check(*, name: str, value: str, kind: str, hcl: bool, phase: str) -> None:
    in_environment = kind in ENVIRONMENT_KINDS
    if not (_ENV_NAME if in_environment else _HCL_NAME).fullmatch(name):
        raise Invalid(
            "A name has letters, digits and underscores, and does not start with a digit.",
            field="name",
        )
    if in_environment and _RESERVED_ENV.fullmatch(name):
        raise Invalid(f"The portal controls {name}, so a stack cannot set it.", field="name")
    if not in_environment and phase != Phase.BOTH:
        raise Invalid(
            "Terraform variables and backend settings are frozen into the plan, so they cannot "
            "be limited to one phase. Use an environment variable or a file.",
            field="phase",
        )
    limit = MAX_ENV_BYTES if kind == Kind.ENV else MAX_VALUE_BYTES
    if len(value.encode()) > limit:
        raise Invalid(f"The value is longer than {limit:,} bytes.", field="value")
    if hcl and in_environment:
        raise Invalid("Only Terraform variables and backend settings can be HCL.", field="hcl")
    if hcl:
        try:
            varfiles.check_hcl_value(value)
        except TfError as error:
            raise Invalid(str(error), field="value") from None
