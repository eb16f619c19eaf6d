"""The demo's history, made by real workers through the same services as the pages."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from apps.accounts.models import User
from apps.approvals.quorum import approvals_required
from apps.approvals.services import apply_request, run_approve, run_reject
from apps.core.actor import Actor
from apps.core.errors import PortalError
from apps.demo.aws import NEXT_RELEASE, OPEN_SSH_AND_REPLACE_TABLE
from apps.demo.locations import cloud_dir, demo_dir
from apps.demo.repos import repo_edit
from apps.demo.setup import DEMO, READER, STACKS, dependency_declare
from apps.drift.services import drift_check_request
from apps.plans.models import Finding
from apps.plans.selectors import rules_at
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
        with _unless_refused():
            scene()
        write_private(progress, str(number))


def aws_history_make() -> None:
    """Starts over each time, as moto does."""
    for scene in (_risky_aws_change_waits, _aws_release_reaches_dev):
        with _unless_refused():
            scene()


@contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except (PortalError, User.DoesNotExist) as refusal:  # Someone is already using the demo.
        logger.info("A part of the demo's history was left out: %s", refusal)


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
    rules = rules_at(run, Finding.Level.REVIEW)
    reason = comment or ("That is what this change is for." if rules else "")
    for name in _APPROVERS[: approvals_required(run)]:
        run_approve(
            actor=_actor(name), run=run, digest=run.digest, acknowledge=rules, reason=reason
        )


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


def _check(slug: str) -> None:
    stack = Stack.objects.get(slug=slug)
    _settled(drift_check_request(actor=_actor("requester"), stack=stack))


def _web_joins_the_network() -> None:
    reason = "Put a load balancer in the dev network"
    dependency_declare(DEMO, reason)
    _ship(READER, reason)


def _build_on_empty_moto(slug: str, *, undoing: dict[str, str]) -> None:
    _edit(slug, "Go back to the first version", {new: old for old, new in undoing.items()})
    _ship(slug, "Build everything, since moto starts empty")


def _risky_aws_change_waits() -> None:
    _build_on_empty_moto("prod-aws", undoing=OPEN_SSH_AND_REPLACE_TABLE)
    reason = "Look orders up by customer, and allow SSH from home"
    _edit("prod-aws", reason, OPEN_SSH_AND_REPLACE_TABLE)
    _plan("prod-aws", reason)


def _aws_release_reaches_dev() -> None:
    _build_on_empty_moto("dev-aws", undoing=NEXT_RELEASE)
    _edit("dev-aws", "Release 1.5.0 to dev", NEXT_RELEASE)
    _ship("dev-aws", "Release 1.5.0")


_SCENES: list[Callable[[], None]] = [
    partial(_ship, "prod-database", "First apply"),
    _database_upgrade_waits,
    *(partial(_ship, slug, "First apply") for slug, *_ in STACKS if slug != "prod-database"),
    _typo_is_fixed,
    _certificate_is_replaced,
    _release_is_rejected_then_approved,
    _subnet_goes_missing,
    *(partial(_check, slug) for slug in ("dev-network", "prod-network", "prod-web")),
    _web_joins_the_network,
]
