from django import template

from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.permissions import Access
from apps.stacks.services.dependencies import cause_in

register = template.Library()


@register.simple_tag
def upstream_run(run: Run, access: Access) -> Run | None:
    """The run whose outputs set this one off, if the viewer may see its stack."""
    if (cause := cause_in(run.reason)) is None:
        return None
    return runs_visible(access).filter(pk=cause, stack__downstreams=run.stack_id).first()
