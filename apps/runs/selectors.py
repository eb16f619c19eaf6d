from django.db.models import Exists, OuterRef, QuerySet

from apps.accounts.models import Role
from apps.core.errors import NotFound
from apps.runs.lifecycle import WORKING, Status
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.stacks.permissions import Access

# On runs: it got past the gate, so it may have changed something.
APPLY_STARTED = Exists(Job.objects.filter(run=OuterRef("pk"), apply_started_at__isnull=False))


def runs_visible(access: Access) -> QuerySet[Run]:
    return Run.objects.filter(access.holds(Role.VIEWER, on="stack")).select_related(
        "stack__environment"
    )


def run_get(access: Access, run_id: int) -> Run:
    run = runs_visible(access).select_related("stack__repository").filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"There is no run {run_id}, or you have no role on its stack.")
    return run


def working_run(access: Access, run_id: int) -> Run | None:
    """Cheaper than `run_get`. None if it is not being worked on, or not theirs to see."""
    visible = access.holds(Role.VIEWER, on="stack")
    return Run.objects.filter(visible, pk=run_id, status__in=WORKING).first()


def jobs_of(run: Run) -> list[Job]:
    return list(run.jobs.all())


def active_job(run: Run) -> Job | None:
    return run.jobs.filter(state__in=Job.ACTIVE_STATES).first()


def last_applied(stack: Stack) -> Run | None:
    """Not a refresh, or one with targets, since these leave code of their commit unapplied."""
    applied = stack.runs.filter(kind=Run.Kind.PLAN, status=Status.APPLIED, targets=[])
    return applied.exclude(mode=Run.Mode.REFRESH_ONLY).first()


def newer_plan(run: Run) -> Run | None:
    """The latest plan that supersedes this run."""
    plans = Run.objects.filter(stack=run.stack_id, kind=Run.Kind.PLAN, ready_at__isnull=False)
    return plans.filter(pk__gt=run.pk).first()


def plan_under_way(run: Run) -> Run | None:
    """A later plan of the stack that is still being made."""
    plans = Run.objects.filter(stack=run.stack_id, kind=Run.Kind.PLAN, pk__gt=run.pk)
    return plans.filter(status__in=(Status.QUEUED, Status.PLANNING)).first()
