"""What the portal's own records tell the doctor about a stack."""

from datetime import datetime

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.states.locks import lock_of
from apps.states.recovery import unrecovered_jobs
from apps.states.versions import versions_of
from iacportal.tf.doctor.facts import BackendFact, LastRun, Lock, SeenState
from iacportal.tf.formats.events import Diagnostic
from iacportal.tf.formats.state import State

_CONCLUDED = (Job.State.SUCCEEDED, Job.State.FAILED, Job.State.INTERRUPTED)


def portal_backend(stack: Stack) -> BackendFact:
    return BackendFact("http", f"portal://{stack.slug}", managed=True, locks=True, encrypted=True)


def state_was_in_portal(stack: Stack) -> bool:
    version = versions_of(stack).first()
    return version is not None and not version.is_snapshot


def portal_lock(stack: Stack) -> Lock:
    if (lock := lock_of(stack)) is None:
        return Lock(held=False)
    return Lock(
        held=True,
        id=lock.lock_id,
        holder=f"run {lock.job.run_id}",
        operation=lock.job.phase,
        since=lock.created_at,
        expected=not lock.holder_is_dead,
    )


def last_seen(stack: Stack) -> SeenState | None:
    version = versions_of(stack).first()
    return SeenState(version.lineage, version.serial) if version else None


def writer_of(stack: Stack, state: State) -> Run | None:
    """The apply that left this very state, unless it was written outside the portal."""
    versions = versions_of(stack).filter(
        lineage=state.lineage,
        serial=state.serial,
        run__kind=Run.Kind.PLAN,
        run__jobs__apply_started_at__isnull=False,
    )
    version = versions.select_related("run").first()
    return version.run if version else None


def last_plan(stack: Stack) -> LastRun:
    plans = stack.jobs.filter(run__kind=Run.Kind.PLAN, phase=Job.Phase.PLAN, state__in=_CONCLUDED)
    if (job := plans.select_related("run").last()) is None:
        return LastRun("none")
    run = job.run
    if job.state == Job.State.SUCCEEDED and run.status != Status.BLOCKED:
        found = "found no changes" if run.status == Status.NO_CHANGES else "made a plan"
        return LastRun("ok", f"Run {run.pk} {found}.")
    if job.state == Job.State.SUCCEEDED:
        fix = f"Open run {run.pk}, deal with its blocking findings, and plan again."
        trouble = LastRun("warn", f"The plan of run {run.pk} is blocked.", _errors(run), fix)
    else:
        fix = f"Open run {run.pk}, deal with the cause, and plan again."
        trouble = LastRun("failed", f"The plan of run {run.pk} failed.", _errors(run), fix)
    if clean := _clean_plan_after(job):
        return LastRun("ok", f"Run {clean.pk} found no changes, which settles run {run.pk}.")
    return trouble


def last_apply(stack: Stack) -> LastRun:
    applies = stack.jobs.filter(run__kind=Run.Kind.PLAN, apply_started_at__isnull=False)
    if (job := applies.select_related("run").last()) is None:
        return LastRun("none")
    run = job.run
    if run.status == Status.APPLIED:
        return LastRun("ok", f"Run {run.pk} was applied.")
    was_stopped = run.status == Status.CANCELED
    summary = f"The apply of run {run.pk} {'was stopped part-way' if was_stopped else 'failed'}."
    if unrecovered_jobs(stack).exists():
        # A plan knows nothing of objects that the state has lost.
        fix = "Ask for the repair on the stack's page. Once it is applied, plan again."
    elif clean := _clean_plan_after(job):
        return LastRun("ok", f"{summary} Run {clean.pk} has since found nothing left to do.")
    else:
        fix = (
            f"Open run {run.pk} to see what was done, deal with the cause, and plan again. Apply "
            "what is left, if anything is: that, or a plan with no changes, settles it."
        )
    if was_stopped:
        return LastRun("warn", summary, fix=fix)
    return LastRun("failed", summary, _errors(run), fix)


def is_settled() -> Exists:
    """For a query of jobs that have ended: whether a clean plan has followed."""
    since = Coalesce(OuterRef("recovered_at"), OuterRef("ended_at"))
    return Exists(_clean_plans(OuterRef("stack"), since=since, mode=OuterRef("run__mode")))


def _clean_plan_after(job: Job) -> Run | None:
    since = job.recovered_at or job.ended_at or timezone.now()
    found = _clean_plans(job.stack, since=since, mode=job.run.mode).select_related("run").first()
    return found.run if found else None


def _clean_plans(
    stack: Stack | OuterRef, *, since: datetime | Coalesce, mode: str | OuterRef
) -> QuerySet[Job]:
    """Plans of the whole branch that had nothing to do."""
    return Job.objects.filter(
        Q(run__kind=Run.Kind.PLAN, run__status=Status.NO_CHANGES)
        | Q(run__drift_result__outcome__in=("in_sync", "informational")),
        # A refresh or a destroy that finds nothing does not say that the code has been applied.
        Q(run__mode=Run.Mode.NORMAL) | Q(run__mode=mode),
        Q(stack=stack, claimed_at__gte=since),
        state=Job.State.SUCCEEDED,
        run__targets=[],
    )


def _errors(run: Run) -> list[Diagnostic]:
    said = msgspec.convert(run.diagnostics, list[Diagnostic])
    return [each for each in said if each.severity == "error"] or [Diagnostic("error", run.error)]
