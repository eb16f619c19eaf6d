"""Gathering what a receipt says, all of it from rows that were scrubbed as they were stored."""

from dataclasses import dataclass

from django.conf import settings
from django.db.models import Count, F, Min, Q, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from apps.approvals.quorum import active_approvals
from apps.approvals.triggers import starter_of
from apps.audit.models import Event
from apps.core import keys
from apps.inventory.models import Inventory
from apps.plans.models import Finding
from apps.plans.selectors import sealed_plan_of
from apps.receipts.models import Receipt
from apps.repairs.models import StateOperation
from apps.runs.models import Job, Run
from apps.verification.selectors import verification_of
from iacportal import receipt
from iacportal.receipt import StateRevision

MAX_FINDINGS = 200
MAX_FINDINGS_PER_RULE = 20
MAX_NOTICE_RULES = 100
MAX_CHARACTERS = 500


@dataclass(frozen=True)
class _Approved:
    """What the digest stands for, which differs with the kind of run."""

    manifest: str
    operation: str
    explanation: str
    in_portal: bool
    state: StateRevision | None


def content_of(run: Run, earlier: Receipt | None) -> receipt.Content:
    """For a run that has ended, and whose apply started."""
    job = run.jobs.get(apply_started_at__isnull=False)
    assert job.apply_started_at is not None
    assert run.ended_at is not None
    approved = _sealed(run) if run.traits.has_bundle else _repair(run.state_operation)
    approvals = _approvals(run)
    head = Event.objects.values("sequence", "hash").latest("sequence")
    supersedes = None
    if earlier:
        supersedes = receipt.Superseded(earlier.number, earlier.result, earlier.issued_at)
    return receipt.Content(
        portal=settings.PORTAL_URL,
        stack=run.stack.slug,
        environment=run.stack.environment.slug,
        run=run.pk,
        number=earlier.number + 1 if earlier else 1,
        supersedes=supersedes,
        kind=run.kind,
        operation=approved.operation,
        explanation=approved.explanation,
        emergency=run.is_emergency,
        commit=run.commit,
        digest=run.digest,
        manifest=approved.manifest,
        summary=run.summary,
        finding_count=run.findings.count(),
        rules=_rules(run, approvals),
        findings=_first_findings(run),
        requester=receipt.Requester(
            run.requester_name, run.requester_is_person, run.created_at, run.reason
        ),
        approvers=approvals,
        started_by=starter_of(run),
        started_at=job.apply_started_at,
        ended_at=run.ended_at,
        state_before=approved.state,
        state_after=_state_after(job, approved),
        result=run.status,
        exit_code=job.exit_code,
        verification=verification_of(run),
        issued_at=timezone.now(),
        audit=receipt.AuditHead(**head),
    )


def _sealed(run: Run) -> _Approved:
    plan = run.sealed_plan
    manifest, sealed = plan.manifest, plan.manifest.operation
    # Releasing a lock rests on no state, so the gate does not read it.
    is_read = not (sealed and sealed.only_unlocks)
    return _Approved(
        manifest=plan.manifest_json,
        operation=sealed.kind if sealed else run.mode,
        explanation=run.state_operation.explanation if sealed else "",
        in_portal=manifest.backend.in_portal,
        state=StateRevision(manifest.state.lineage, manifest.state.serial) if is_read else None,
    )


def _repair(repair: StateOperation) -> _Approved:
    assert repair.job is not None
    damaged = sealed_plan_of(repair.job.run)
    in_portal = damaged.manifest.backend.in_portal if damaged else bool(repair.lock_id)
    return _Approved(
        manifest=keys.canonical_json(repair.subject),
        operation=repair.kind,
        explanation=repair.explanation,
        in_portal=in_portal,
        state=StateRevision(repair.lineage, repair.serial_before or 0) if in_portal else None,
    )


def _state_after(job: Job, approved: _Approved) -> StateRevision | None:
    if job.exit_code is None:  # The engine may still be writing.
        return None
    since_start = Q(is_snapshot=False) | Q(created_at__gte=job.apply_started_at)
    after = job.run.state_versions.filter(since_start).values_list("lineage", "serial").first()
    if after is None and approved.in_portal:
        return approved.state
    # A state that was read back unchanged leaves no new snapshot.
    read_back = Inventory.objects.filter(
        stack=job.stack_id, updated_at__range=(job.apply_started_at, job.ended_at)
    )
    after = after or read_back.values_list("lineage", "serial").first()
    return StateRevision(*after) if after else None


def _approvals(run: Run) -> list[receipt.Approval]:
    """Those that the gate counted then, whatever has become of the people since."""
    counted = Event.objects.get(run_id=run.pk, action="gate.passed").details["approvers"]
    return [
        receipt.Approval(each.user_name, each.created_at, each.acknowledged, each.reason)
        for each in active_approvals(run).filter(user_name__in=counted)
    ]


def _rules(run: Run, approvals: list[receipt.Approval]) -> list[receipt.Rule]:
    by_rule = run.findings.values_list("rule", "level").annotate(count=Count("pk"))
    counts = by_rule.alias(first=Min("pk")).order_by("first")
    notice = Q(level=Finding.Level.NOTICE)
    listed = [*counts.exclude(notice), *counts.filter(notice)[:MAX_NOTICE_RULES]]
    return [
        receipt.Rule(rule, level, count, [a.name for a in approvals if rule in a.acknowledged])
        for rule, level, count in listed
    ]


def _first_findings(run: Run) -> list[receipt.Finding]:
    place = Window(RowNumber(), partition_by=[F("rule"), F("level")], order_by="pk")
    first = run.findings.annotate(place=place).filter(place__lte=MAX_FINDINGS_PER_RULE)
    return [
        receipt.Finding(each.rule, each.level, _cut(each.address), _cut(each.message))
        for each in first[:MAX_FINDINGS]
    ]


def _cut(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[: MAX_CHARACTERS - 1]}…"
