"""Telling a snapshot of someone else's write from one of the portal's own."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.runs.models import Job, Run
from apps.states.models import StateVersion


def written_outside() -> Q:
    """A condition on versions. A snapshot that a run took before it applied is what it found."""
    started = Job.objects.filter(apply_started_at__lte=OuterRef("created_at"))
    seen_since = StateVersion.objects.filter(
        stack=OuterRef("stack"),
        created_at__gte=OuterRef("apply_started_at"),
        pk__lt=OuterRef(OuterRef("pk")),
    )
    # Its worker died, or could not read the backend, so the next run is the first to see its state.
    never_read_back = started.filter(
        Q(exit_code=0) | Q(state=Job.State.INTERRUPTED),
        ~Exists(seen_since),
        ~Exists(StateVersion.objects.filter(run=OuterRef("run"))),
        stack=OuterRef("stack"),
        run__kind=Run.Kind.PLAN,
    )
    return Q(
        ~Exists(started.filter(run=OuterRef("run"))), ~Exists(never_read_back), is_snapshot=True
    )


def outside_writes() -> QuerySet[StateVersion]:
    """A stack's first version is what it came to the portal with, and does not count."""
    earlier = StateVersion.objects.filter(stack=OuterRef("stack"), pk__lt=OuterRef("pk"))
    return StateVersion.objects.filter(written_outside(), Exists(earlier))
