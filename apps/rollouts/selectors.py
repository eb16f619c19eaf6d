from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from apps.accounts.models import Role
from apps.core.errors import NotFound
from apps.rollouts.models import Batch, Member
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.permissions import Access

# A destroy goes in the opposite order, and an emergency passes freezes: each is applied by itself.
BATCHABLE = Q(kind=Run.Kind.PLAN, is_emergency=False) & ~Q(mode=Run.Mode.DESTROY)
UNBATCHED = Q(batch_member=None)
DONE = (Status.APPLIED, Status.NO_CHANGES)


def batches_visible(access: Access) -> QuerySet[Batch]:
    """Whoever sees one of a batch's stacks sees the batch, and that much of it."""
    members = Member.objects.filter(access.holds(Role.VIEWER, on="stack"), batch=OuterRef("pk"))
    return Batch.objects.filter(Exists(members)).select_related("starter")


def batch_get(access: Access, batch_id: int) -> Batch:
    if (batch := batches_visible(access).filter(pk=batch_id).first()) is None:
        raise NotFound(f"There is no batch {batch_id}, or you have no role on its stacks.")
    return batch


def batches_counted(access: Access) -> QuerySet[Batch]:
    """Each with how many of its visible `plans` there are, are `done`, and are `to_approve`."""
    visible = Q(members__isnull=False) & access.holds(Role.VIEWER, on="members__stack")
    counts = {
        "plans": Count("members"),
        "done": Count("members", filter=Q(members__run__status__in=DONE)),
        "to_approve": Count("members", filter=Q(members__run__status=Status.NEEDS_APPROVAL)),
    }
    return Batch.objects.filter(visible).annotate(**counts).order_by("-pk")


def batches_waiting(access: Access) -> QuerySet[Batch]:
    """Those that have plans to approve or to apply."""
    waiting = runs_visible(access).filter(status__in=WAITING).values("batch_member__batch")
    return batches_counted(access).filter(pk__in=waiting)


def plans_in(access: Access, batch: Batch) -> QuerySet[Run]:
    return runs_visible(access).filter(batch_member__batch=batch)


def batch_with(run: Run) -> Batch | None:
    return Batch.objects.filter(members__run=run).first()


def plans_beside(run: Run) -> QuerySet[Run]:
    """Each stack's plan of this run's commit, whoever can see it, unless it has been overtaken."""
    # A push's plan has no commit until a worker has checked it out.
    of_commit = Q(commit=run.commit) | Q(commit="", pushed__after=run.commit)
    plans = Run.objects.filter(BATCHABLE, of_commit, stack__repository=run.stack.repository_id)
    latest = plans.order_by().values("stack").annotate(last=Max("pk")).values("last")
    newer = Run.objects.filter(
        stack=OuterRef("stack"), kind=Run.Kind.PLAN, pk__gt=OuterRef("pk"), ready_at__isnull=False
    )
    return Run.objects.filter(~Exists(newer), pk__in=latest, stack__archived_at=None)
