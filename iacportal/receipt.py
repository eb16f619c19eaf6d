"""What a change receipt says. The portal signs it, and `tfops verify` reads it."""

import hashlib
from datetime import datetime

from msgspec import Struct

KIND = "receipt"
FORMAT_VERSION = 1


class Requester(Struct, frozen=True):
    name: str
    is_person: bool
    requested_at: datetime
    reason: str


class Approval(Struct, frozen=True):
    name: str
    approved_at: datetime
    acknowledged: list[str]
    reason: str


class Starter(Struct, frozen=True):
    """Who or what started the apply. For the environment's setting, the name is the portal's."""

    name: str
    is_person: bool
    # `request`, `approval`, `environment`, `schedule` or `batch`.
    trigger: str
    description: str


class Rule(Struct, frozen=True):
    rule: str
    level: str
    count: int
    acknowledged_by: list[str]


class Finding(Struct, frozen=True):
    rule: str
    level: str
    address: str
    message: str


class StateRevision(Struct, frozen=True):
    """A backend with nothing in it has an empty lineage."""

    lineage: str
    serial: int


class AuditHead(Struct, frozen=True):
    sequence: int
    hash: str


class Superseded(Struct, frozen=True):
    number: int
    result: str
    issued_at: datetime


class Content(Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    portal: str
    stack: str
    environment: str
    run: int
    # From 1, within its run.
    number: int
    supersedes: Superseded | None
    # `plan`, `state` or `repair`, and the plan's mode or the kind of the others.
    kind: str
    operation: str
    # What approvers were told that a state operation or a repair would do.
    explanation: str
    emergency: bool

    commit: str
    digest: str
    # Exactly the text whose SHA-256 is the digest.
    manifest: str
    summary: dict[str, int] | None
    finding_count: int
    # Every `block` and `review` rule is here, even where `findings` has no room for it.
    rules: list[Rule]
    findings: list[Finding]

    requester: Requester
    approvers: list[Approval]
    # Older receipts lack it.
    started_by: Starter | None = None

    started_at: datetime
    ended_at: datetime
    # None where the portal does not know.
    state_before: StateRevision | None
    state_after: StateRevision | None
    result: str
    exit_code: int | None
    # None for anything but an applied plan.
    verification: str | None

    issued_at: datetime
    audit: AuditHead

    @property
    def manifest_matches_digest(self) -> bool:
        return hashlib.sha256(self.manifest.encode()).hexdigest() == self.digest
