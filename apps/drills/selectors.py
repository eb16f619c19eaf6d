from django.db.models import OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, NullIf

from apps.drills.models import Drill
from apps.runs.models import Run
from apps.stacks.models import Stack


def drills_of(stack: Stack) -> QuerySet[Drill]:
    """Newest first."""
    drills = Drill.objects.filter(stack=stack).select_related("run", "version")
    return drills.defer("version__sealed", "report_json")


def drill_of(run: Run) -> Drill | None:
    return drills_of(run.stack).filter(run=run).first()


def with_last_drill(stacks: QuerySet[Stack]) -> QuerySet[Stack]:
    """Adds `last_drill_at` and `last_drill_outcome`, both None if no drill has come to an end."""
    ended = Drill.objects.filter(
        ~Q(result="") | Q(run__status__in=Drill.FAILURES), stack=OuterRef("pk")
    ).annotate(ending=Coalesce(NullIf("result", Value("")), Value("failed")))
    return stacks.annotate(
        last_drill_at=Subquery(ended.values("run__ended_at")[:1]),
        last_drill_outcome=Subquery(ended.values("ending")[:1]),
    )
