"""Everything that a plan rests on. The SHA-256 of its JSON is the digest that people approve."""

from datetime import datetime

import msgspec

from iacportal.git.documentation import Documentation
from iacportal.tf.formats.toolchain import Toolchain

FORMAT_VERSION = 1

PLAN_AGAIN = "Plan again."
ASK_AGAIN = "Ask for the operation again."
# Among the modules of `Manifest.downloads`.
UNIT_SOURCE = "The unit's source"


class Backend(msgspec.Struct, frozen=True):
    in_portal: bool
    type: str
    address: str
    locks: bool


class StateRevision(msgspec.Struct, frozen=True):
    """Where a state stood. The default is a backend with nothing in it."""

    lineage: str = ""
    serial: int = 0


class AwsCaller(msgspec.Struct, frozen=True):
    account: str
    arn: str


class SealedOperation(msgspec.Struct, frozen=True, kw_only=True):
    """A state operation, which has its rehearsal in place of a plan."""

    kind: str
    # Keyed fingerprints: of the state that it found, and of the request with what it will write.
    found: str
    result: str
    # The jobs whose block on the stack it repairs.
    recovers: list[int]
    only_unlocks: bool
    # It reads `backend`, and writes to the portal's.
    leaves_backend: bool


class SealedUnit(msgspec.Struct, frozen=True):
    """A Terragrunt unit, whose plan was made in the folder that Terragrunt prepared."""

    folder: str


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    run: int
    stack: str
    planned_at: datetime
    commit: str
    path: str
    engine: str
    engine_version: str
    toolchain: Toolchain = Toolchain()
    flags: list[str]
    emergency: bool = False
    backend: Backend
    state: StateRevision
    fingerprints: dict[str, str]
    # Path in the repository → git object ID.
    watched: dict[str, str]
    # The paths that `watched` was worked out from, before links were followed.
    watch_roots: list[str]
    ephemeral_variables: list[str]
    # Secrets that were marked `rotates` when it was planned: the apply may get other values.
    rotating_variables: list[str] = []
    bundle_sha256: str
    operation: SealedOperation | None = None
    # Who the apply will be to AWS, if the stack has roles or expects an account.
    aws: AwsCaller | None = None
    unit: SealedUnit | None = None
    # The files that the IDs in `watched` leave out. In older plans they leave out none.
    documentation: Documentation | None = None
    # Keyed fingerprints of single inputs. They only name what differs: the gate reads none.
    inputs: dict[str, str] = {}
    # Checksums of remote modules and providers, by `KIND:NAME`, for the same purpose. One is empty
    # if it could not be taken. Older plans have None.
    downloads: dict[str, str] | None = None

    @property
    def is_targeted(self) -> bool:
        may_be = self.emergency or "-refresh-only" in self.flags
        return may_be and any(flag.startswith("-target=") for flag in self.flags)

    def encode(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()


def state_problem(
    planned: StateRevision, current: StateRevision, *, again: str = PLAN_AGAIN
) -> str:
    if planned == current:
        return ""
    if planned.lineage and planned.lineage != current.lineage:
        return f"The state has been replaced by one with another lineage. {again}"
    return f"The state moved from serial {planned.serial} to {current.serial}. {again}"
