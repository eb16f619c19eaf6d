"""The checks that stand between an approved plan and the engine."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from apps.approvals.fingerprints import inputs_changed_since
from apps.approvals.freeze_advice import freeze_advice
from apps.approvals.present import Present
from apps.approvals.quorum import Quorum, quorum_of
from apps.core.errors import Conflict
from apps.core.text import local_time
from apps.plans.manifest import ASK_AGAIN, PLAN_AGAIN, Manifest, state_problem
from apps.plans.models import Finding
from apps.plans.selectors import rules_at, sealed_plan_of
from apps.policies.freezes import freeze_now
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Environment
from apps.states.locks import lock_of
from apps.states.recovery import unrecovered_jobs


@dataclass(frozen=True)
class Rule:
    key: str
    label: str
    # Where a run goes when the check fails.
    fallback: Status


BUNDLE = Rule("bundle", "The sealed plan is the approved one", Status.FAILED)
EVIDENCE = Rule("evidence", "The plan is complete and was refreshed", Status.FAILED)
REHEARSAL = Rule("rehearsal", "It does exactly what was rehearsed", Status.FAILED)
LOCK = Rule("lock", "That very lock is held, and by no running job", Status.STALE)
ENGINE = Rule("engine", "The engine version is the same", Status.STALE)
CODE = Rule("code", "The stack's files are unchanged on its branch", Status.STALE)
STATE = Rule("state", "The state has not moved", Status.STALE)
INPUTS = Rule("inputs", "Variables, settings, policy and upstreams are unchanged", Status.STALE)
ACCOUNT = Rule("account", "The AWS credentials are for the right account", Status.APPROVED)
LIMITS = Rule("limits", "The environment allows its providers and modules", Status.APPROVED)
CURRENT = Rule("current", "It is the latest plan, and has not expired", Status.STALE)
QUORUM = Rule("quorum", "The approvals are in", Status.NEEDS_APPROVAL)
FINDINGS = Rule("findings", "No finding blocks it, and the backend locks", Status.FAILED)
READY = Rule("ready", "The stack has no unrecovered state or abandoned lock", Status.APPROVED)
FREEZE = Rule("freeze", "No freeze is in force, or it is an emergency", Status.APPROVED)
UNUSED = Rule("unused", "It has never been started", Status.FAILED)


@dataclass(frozen=True)
class Check:
    rule: Rule
    # Empty when the check passes; None when a worker has yet to make it.
    problem: str | None
    by_worker: bool = False
    checked_at: datetime | None = None

    @property
    def result(self) -> str:
        return "pending" if self.problem is None else "fail" if self.problem else "pass"


def worker_rules(manifest: Manifest) -> list[Rule]:
    on_bundle = [CODE, ENGINE, BUNDLE, REHEARSAL if manifest.operation else EVIDENCE]
    if manifest.aws:
        on_bundle.append(ACCOUNT)
    if _only_unlocks(manifest):
        return [LOCK, *on_bundle]
    return on_bundle if manifest.backend.in_portal else [STATE, *on_bundle]


def checklist(run: Run, quorum: Quorum | None = None) -> list[Check]:
    """For a run that has not started: database checks live, worker checks as last made."""
    checks = database_checks(run, quorum)
    if plan := sealed_plan_of(run):
        results = {row.key: row for row in run.worker_checks.all()}
        limits = [LIMITS] if _is_limited(run.stack.environment) else []
        for rule in [*worker_rules(plan.manifest), *limits]:
            row = results.get(rule.key)
            problem, checked_at = (row.problem, row.checked_at) if row else (None, None)
            checks.append(Check(rule, problem, by_worker=True, checked_at=checked_at))
    return checks


def staleness_checks(run: Run, present: Present) -> list[Check]:
    """With the quorum, these decide a waiting run's status."""
    checks = [Check(CURRENT, _superseded(run, present))]
    if run.traits.has_bundle:
        manifest = run.sealed_plan.manifest
        checks.append(Check(INPUTS, _inputs_moved(run, manifest, present)))
        if manifest.backend.in_portal and not _only_unlocks(manifest):
            now = present.state(run.stack)
            checks.append(Check(STATE, state_problem(manifest.state, now, again=_again(run))))
    return checks


def quorum_check(quorum: Quorum) -> Check:
    return Check(QUORUM, quorum.problem)


def database_checks(run: Run, quorum: Quorum | None = None) -> list[Check]:
    """A page passes the `quorum` that it has just worked out."""
    checks = [quorum_check(quorum or quorum_of(run)), *staleness_checks(run, Present([run]))]
    if run.traits.has_bundle:
        manifest = run.sealed_plan.manifest
        checks.append(Check(FINDINGS, _blocked(run, manifest)))
        if not _only_unlocks(manifest):
            checks.append(Check(READY, _needs_recovery(run, manifest)))
    checks.append(Check(FREEZE, _frozen(run)))
    started = any(job.apply_started_at for job in run.jobs.all())
    checks.append(Check(UNUSED, f"It was started before. {_again(run)}" if started else ""))
    return checks


def decisive_failure(checks: list[Check]) -> Check | None:
    """The failed check that matters most: more approvals cannot help a stale plan."""
    order = [Status.STALE, Status.FAILED, Status.NEEDS_APPROVAL, Status.APPROVED]
    failed = [check for check in checks if check.problem]
    return min(failed, key=lambda check: order.index(check.rule.fallback), default=None)


def inputs_problem(manifest: Manifest, current: dict[str, str]) -> str:
    changed = inputs_changed_since(manifest, current)
    what, again = ("rehearsal", ASK_AGAIN) if manifest.operation else ("plan", PLAN_AGAIN)
    return f"Since this {what}, {' and '.join(changed)} changed. {again}" if changed else ""


def _is_limited(environment: Environment) -> bool:
    return bool(environment.allowed_providers or environment.allowed_modules)


def _again(run: Run) -> str:
    if not run.traits.has_bundle:
        return f"Ask for the {run.noun} again."
    return ASK_AGAIN if run.traits.is_rehearsed else PLAN_AGAIN


def _only_unlocks(manifest: Manifest) -> bool:
    return manifest.operation is not None and manifest.operation.only_unlocks


def _inputs_moved(run: Run, manifest: Manifest, present: Present) -> str:
    try:
        return inputs_problem(manifest, present.fingerprints(run.stack))
    except Conflict as unreadable:
        return unreadable.detail


def superseded_by(newer: Run) -> str:
    return f"Run {newer.pk} is a newer plan of this stack. Review that one instead."


def _superseded(run: Run, present: Present) -> str:
    if run.stack.archived_at:
        return "The stack has been archived."
    if run.traits.applies_plan and (newer := present.newer_plan(run)):
        return superseded_by(newer)
    if run.ready_at is None or timezone.now() > run.expires_at:
        hours = run.stack.environment.plan_lifetime_hours
        return f"It is older than the {hours} h that {run.stack.environment} allows. {_again(run)}"
    return ""


def _blocked(run: Run, manifest: Manifest) -> str:
    if manifest.operation and manifest.operation.leaves_backend:
        return ""
    # The plan that would follow an operation is never applied.
    if not manifest.operation and (rules := rules_at(run, Finding.Level.BLOCK)):
        return f"Blocked by {', '.join(rules)}. Fix the cause and plan again."
    return "" if manifest.backend.locks else "The backend does not lock its state."


def _frozen(run: Run) -> str:
    if run.is_emergency or (window := freeze_now(run.stack)) is None:
        return ""
    return (
        f"Frozen until {local_time(window.ends_at)}: "
        f"“{window.freeze.reason}”. {freeze_advice(run, window.ends_at)}"
    )


def _needs_recovery(run: Run, manifest: Manifest) -> str:
    repaired = manifest.operation.recovers if manifest.operation else []
    if job := unrecovered_jobs(run.stack).exclude(pk__in=repaired).first():
        return (
            f"The state may not hold all that run {job.run_id} did. "
            "Recover it from the stack's page first."
        )
    if (lock := lock_of(run.stack)) and lock.holder_is_dead and lock.job_id not in repaired:
        return (
            f"Run {lock.job.run_id} ended without releasing the state lock. "
            "Release it from the stack's page first."
        )
    return ""
