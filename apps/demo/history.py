"""The demo's history, made by real workers through the same services as the pages."""

import logging
import time
from collections.abc import Callable
from functools import partial

from apps.accounts.models import User
from apps.approvals.quorum import approvals_required
from apps.approvals.services import apply_request, run_approve, run_reject
from apps.core.actor import Actor
from apps.core.errors import PortalError
from apps.demo.locations import cloud_dir, demo_dir
from apps.demo.repos import repo_edit
from apps.demo.setup import STACKS
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.services import plan_request
from apps.stacks.models import Stack
from iacportal.files import write_private

logger = logging.getLogger(__name__)

_APPROVERS = ("approver1", "approver2")


def history_make() -> None:
    """Goes on where an earlier start left off."""
    progress = demo_dir() / "scenes-done"
    done = int(progress.read_text()) if progress.exists() else 0
    for number, scene in enumerate(_SCENES[done:], start=done + 1):
        try:
            scene()
        except (PortalError, User.DoesNotExist) as refusal:  # Someone is already using the demo.
            logger.info("A part of the demo's history was left out: %s", refusal)
        write_private(progress, str(number))


def _actor(username: str) -> Actor:
    return User.objects.get(username=username).actor


def _settled(run: Run) -> Run:
    while run.is_working:
        time.sleep(0.2)
        run.refresh_from_db()
    return run


def _plan(slug: str, reason: str) -> Run:
    stack = Stack.objects.get(slug=slug)
    return _settled(plan_request(actor=_actor("requester"), stack=stack, reason=reason))


def _approve(run: Run, comment: str = "") -> None:
    for name in _APPROVERS[: approvals_required(run)]:
        run_approve(actor=_actor(name), run=run, digest=run.digest, reason=comment)


def _ship(slug: str, reason: str) -> None:
    run = _plan(slug, reason)
    if run.status == Status.NEEDS_APPROVAL:
        _approve(run)
        _settled(apply_request(actor=_actor("requester"), run=run, digest=run.digest))


def _edit(slug: str, message: str, replacements: dict[str, str]) -> None:
    stack = Stack.objects.get(slug=slug)
    repo_edit(stack.repository.name, f"{stack.path}/main.tf", message, replacements)


def _database_upgrade_waits() -> None:
    changes = {'"15.6"': '"16.2"', "retention_days = 7": "retention_days = 30"}
    _edit("prod-database", "Upgrade orders to PostgreSQL 16", changes)
    _plan("prod-database", "Upgrade to PostgreSQL 16, and keep backups for a month")


def _typo_is_fixed() -> None:
    _edit("dev-web", "Release 1.5.0 to dev", {"1.4.0": "1.5.0", "replicas =": "replica ="})
    _plan("dev-web", "Release 1.5.0")
    _edit("dev-web", "Correct the name of an argument", {"replica =": "replicas ="})
    _ship("dev-web", "Release 1.5.0")


def _certificate_is_replaced() -> None:
    names = {'["dev.example.com"]': '["dev.example.com", "api.dev.example.com"]'}
    _edit("dev-certificates", "Add the API's name to the certificate", names)
    _ship("dev-certificates", "Cover the API's name")


def _release_is_rejected_then_approved() -> None:
    _edit("prod-web", "Release 1.5.0 to prod", {"1.4.0": "1.5.0", "replicas = 3": "replicas = 1"})
    run = _plan("prod-web", "Release 1.5.0")
    run_reject(actor=_actor("approver2"), run=run, reason="This also removes two of three servers.")
    _edit("prod-web", "Keep three servers in prod", {"replicas = 1": "replicas = 3"})
    _approve(_plan("prod-web", "Release 1.5.0"), "Only the image changes now.")


def _subnet_goes_missing() -> None:
    (cloud_dir() / "dev/network/subnet-b.json").unlink(missing_ok=True)
    _plan("dev-network", "Routine check")


_SCENES: list[Callable[[], None]] = [
    partial(_ship, "prod-database", "First apply"),
    _database_upgrade_waits,
    *(partial(_ship, slug, "First apply") for slug, *_ in STACKS if slug != "prod-database"),
    _typo_is_fixed,
    _certificate_is_replaced,
    _release_is_rejected_then_approved,
    _subnet_goes_missing,
]
