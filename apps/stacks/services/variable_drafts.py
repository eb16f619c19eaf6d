"""A variable that is not saved yet, and the checks on it that need no database."""

import re
from dataclasses import dataclass, replace

from apps.core.errors import Invalid
from apps.stacks.effective import ENVIRONMENT_KINDS, Kind, Phase
from iacportal.tf.errors import TfError
from iacportal.tf.language import varfiles

MAX_VALUE_BYTES = 2**20
# Linux refuses to start a program with a longer environment entry.
MAX_ENV_BYTES = 120_000

_HCL_NAME = re.compile(r"[^\W\d][\w-]*")
_ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# These would switch off locking or refresh, move the state or providers, or print secrets.
_RESERVED_ENV = re.compile(
    r"PATH|HOME|TMPDIR|LD_\w+|TF_CLI_\w+|TF_LOG\w*|TF_PLUGIN_CACHE\w*|TF_VAR_\w*|TF_DATA_DIR"
    r"|TF_WORKSPACE|TF_INPUT|TF_IN_AUTOMATION|TF_ENCRYPTION|TF_REATTACH_PROVIDERS|TERRAFORM_CONFIG"
)


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A variable as someone gave it. A mark that is None stays as it is."""

    name: str
    value: str
    kind: str = Kind.TERRAFORM
    secret: bool | None = None
    rotates: bool | None = None
    hcl: bool = False
    phase: str = Phase.BOTH

    @property
    def is_empty(self) -> bool:
        return self.value.strip() in (("", '""', "null") if self.hcl else ("",))

    def checked(self) -> "Draft":
        """As it is stored. This can parse a megabyte of HCL, so call it before taking a lock."""
        draft = self
        if self.kind == Kind.ENV and self.name.startswith("TF_VAR_"):
            # As an environment variable it would reach the apply, where it can change the plan.
            draft = replace(self, kind=Kind.TERRAFORM, name=self.name.removeprefix("TF_VAR_"))
        _check(draft)
        return draft


def _check(draft: Draft) -> None:
    name, value, kind, hcl, phase = draft.name, draft.value, draft.kind, draft.hcl, draft.phase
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
    # A blank may stand for a stored secret, which is known only under the lock.
    if hcl and value.strip():
        try:
            varfiles.check_hcl_value(value)
        except TfError as error:
            raise Invalid(str(error), field="value") from None
