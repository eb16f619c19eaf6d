from dataclasses import dataclass
from datetime import date, datetime, time

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.core.errors import Invalid
from apps.receipts.models import Receipt
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Environment
from apps.stacks.permissions import Access

RESULTS = (Status.APPLIED, Status.FAILED, Status.CANCELED, Status.INTERRUPTED)
FIRST_DAY, LAST_DAY = date(2000, 1, 1), date(2999, 12, 31)


def runs_owed() -> QuerySet[Run]:
    """Those whose apply started and has ended, and that have no receipt for this result."""
    issued = Receipt.objects.filter(run=OuterRef("pk"), result=OuterRef("status"))
    return Run.objects.filter(
        ~Exists(issued), status__in=RESULTS, jobs__apply_started_at__isnull=False
    )


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Some of a viewer's receipts. Both days count in full, in the portal's time zone."""

    access: Access
    since: date | None = None
    until: date | None = None
    environment: str = ""
    team: str = ""
    stack: str = ""

    def __post_init__(self) -> None:
        for name, day in (("since", self.since), ("until", self.until)):
            if day and not FIRST_DAY <= day <= LAST_DAY:
                raise Invalid(f"Give a day from {FIRST_DAY} to {LAST_DAY}.", field=name)
        if self.since and self.until and self.until < self.since:
            raise Invalid("The period ends before it starts. Give a later day.", field="until")

    def receipts(self, *, with_documents: bool = False) -> QuerySet[Receipt]:
        """Latest first."""
        unread = ["superseded_by__document", "run__diagnostics", "run__error"]
        return (
            Receipt.objects.filter(self._matching() & self._in_environment())
            .select_related("run", "stack", "superseded_by")
            .defer(*unread, *([] if with_documents else ["document"]))
        )

    def owed(self) -> QuerySet[Run]:
        chosen = Q(stack__environment__slug=self.environment) if self.environment else Q()
        return runs_owed().filter(self._matching(), chosen)

    def _in_environment(self) -> Q:
        """A receipt has the name of its day, which counts only if no environment has it now."""
        if not self.environment:
            return Q()
        environments = Environment.objects.filter(slug=self.environment)
        if not environments.exists():
            named = Receipt.objects.filter(environment=self.environment)
            environments = Environment.objects.filter(pk__in=named.values("stack__environment"))
        return Q(stack__environment__in=environments)

    def _matching(self) -> Q:
        wanted = {
            "ended_at__gte": self.since and _moment(self.since, time.min),
            "ended_at__lte": self.until and _moment(self.until, time.max.replace(fold=1)),
            "stack__owner_team__name": self.team,
            "stack__slug": self.stack,
        }
        given = {lookup: value for lookup, value in wanted.items() if value}
        return Q(stack__in=self.access.stacks(), **given)


def _moment(day: date, at: time) -> datetime:
    return datetime.combine(day, at, timezone.get_current_timezone())
