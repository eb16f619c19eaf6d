from django.db.models import QuerySet

from apps.accounts.models import Role
from apps.core.errors import NotFound
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.stacks.permissions import Access


def runs_visible(access: Access) -> QuerySet[Run]:
    return Run.objects.filter(access.holds(Role.VIEWER, on="stack")).select_related(
        "stack__environment"
    )


def run_get(access: Access, run_id: int) -> Run:
    if (
        run := runs_visible(access).select_related("stack__repository").filter(pk=run_id).first()
    ) is None:
        raise NotFound(f"There is no run {run_id}, or you have no role on its stack.")
    return run


def active_job(run: Run) -> Job | None:
    return run.jobs.filter(state__in=Job.ACTIVE_STATES).first()


def last_applied(stack: Stack) -> Run | None:
    """Not one with targets, which left some of its commits unapplied."""
    return stack.runs.filter(kind=Run.Kind.PLAN, status=Status.APPLIED, targets=[]).first()


def newer_plan(run: Run) -> Run | None:
    """The latest plan that supersedes this run."""
    return run.stack.runs.filter(kind=Run.Kind.PLAN, pk__gt=run.pk, ready_at__isnull=False).first()
