"""Which runs share a discussion: the attempts at one change."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from apps.approvals.models import Decision
from apps.discussions.models import Comment, ReviewRequest
from apps.runs.lifecycle import Status
from apps.runs.models import Run

# After such a plan nothing is left of the change, so the next plan starts a new discussion.
_ENDS_CHANGE = Q(targets=[]) & (
    Q(status=Status.APPLIED, mode__in=(Run.Mode.NORMAL, Run.Mode.DESTROY))
    | Q(status=Status.NO_CHANGES, mode=Run.Mode.NORMAL)
)

# A quick test on runs, for a page that must ask nothing more where nobody has said anything.
MAY_HAVE_DISCUSSION = Exists(Comment.objects.filter(run__stack=OuterRef("stack"))) | Exists(
    ReviewRequest.objects.filter(run=OuterRef("pk"))
)


class Talk(NamedTuple):
    comments: int
    last_author: str


def comments_of(run: Run) -> QuerySet[Comment]:
    """Its own, and those that it carries from earlier attempts."""
    return Comment.objects.filter(run__in=runs_so_far(run))


def talks_on(plans: Collection[Run]) -> dict[int, Talk]:
    """By run ID, for the plans that still wait and have comments to read. It takes one query."""
    waiting = [run for run in plans if run.is_waiting]
    ends = Run.objects.filter(
        _ENDS_CHANGE, stack=OuterRef("run__stack"), kind=Run.Kind.PLAN, pk__gte=OuterRef("run")
    )
    comments = Comment.objects.filter(
        ~Exists(ends),
        run__stack__in={run.stack_id for run in waiting},
        run__kind=Run.Kind.PLAN,
        removed_by="",
    ).exclude(run__status=Status.APPLIED)
    by_stack = defaultdict(list)
    for stack_id, run_id, author in comments.values_list("run__stack", "run", "author_name"):
        by_stack[stack_id].append((run_id, author))
    return {
        run.pk: Talk(len(authors), authors[-1])
        for run in waiting
        if (authors := [author for pk, author in by_stack[run.stack_id] if pk <= run.pk])
    }


def runs_so_far(run: Run) -> QuerySet[Run]:
    """This run and the earlier attempts. One that was applied keeps its comments to itself."""
    earlier = _alike(run).filter(pk__lt=run.pk)
    last_end = Subquery(earlier.filter(_ENDS_CHANGE).order_by("-pk").values("pk")[:1])
    carried = earlier.filter(pk__gt=Coalesce(last_end, 0)).exclude(status=Status.APPLIED)
    return Run.objects.filter(Q(pk=run.pk) | Q(pk__in=carried.values("pk")))


def later_runs(run: Run) -> QuerySet[Run]:
    """Those that carry this run's comments, newest first."""
    if run.status == Status.APPLIED:
        return Run.objects.none()
    alike = _alike(run)
    end = alike.filter(_ENDS_CHANGE, pk__gte=run.pk).values_list("pk", flat=True).last()
    return alike.filter(Q(pk__lte=end) if end else Q(), pk__gt=run.pk)


def participant_ids(run: Run, *, until: datetime) -> set[int]:
    """Who had asked for an attempt, decided on one or commented on one by then."""
    runs = [*runs_so_far(run), *later_runs(run).filter(created_at__lte=until)]
    by_then = Q(run__in=runs, created_at__lte=until)
    return {
        *(each.requester_id for each in runs if each.requester_id),
        *Comment.objects.filter(by_then).values_list("author", flat=True),
        *Decision.objects.filter(by_then).values_list("user", flat=True),
    }


def _alike(run: Run) -> QuerySet[Run]:
    """A stack's plans belong together, and so do the previews of one pull request or branch."""
    runs = Run.objects.filter(stack=run.stack_id, kind=run.kind)
    if run.traits.applies_plan:
        return runs
    if not (run.traits.is_untrusted and run.ref):
        return runs.none()
    if preview := getattr(run, "request_preview", None):
        return runs.filter(request_preview__pull_request=preview.pull_request_id)
    return runs.filter(ref=run.ref, request_preview=None)
