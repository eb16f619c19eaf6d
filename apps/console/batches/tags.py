from django import template

from apps.approvals.batches import batches_of, plans_of_commit
from apps.runs.lifecycle import WAITING
from apps.runs.models import Run
from apps.stacks.permissions import Access

register = template.Library()
register.simple_tag(batches_of)


@register.simple_tag
def plans_waiting_with(access: Access, run: Run) -> int:
    """How many other plans of this run's commit are waiting too."""
    if not (run.traits.applies_plan and run.is_waiting):
        return 0
    return plans_of_commit(access, run).filter(status__in=WAITING).exclude(pk=run.pk).count()
