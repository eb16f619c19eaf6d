"""The earlier plans with which a new plan's code is compared."""

from django.db.models import Exists, OuterRef, Q

from apps.approvals.models import Decision
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Run
from apps.runs.selectors import APPLY_STARTED

MOST = 3


def earlier_approved(run: Run) -> list[Run]:
    """Newest first. One that still waits counts, since it may be approved while `run` plans."""
    if not run.traits.applies_plan:
        return []
    approvals = Decision.objects.filter(run=OuterRef("pk"), approves=True, withdrawn_at=None)
    earlier = run.stack.runs.filter(
        Exists(approvals) | Q(status__in=WAITING),
        ~APPLY_STARTED,
        kind=run.kind,
        mode=run.mode,
        pk__lt=run.pk,
        sealed_plan__isnull=False,
    )
    return list(earlier.exclude(status=Status.REJECTED).select_related("sealed_plan")[:MOST])
