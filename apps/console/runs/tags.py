from django import template

from apps.repairs.unsaved import import_blocks, unsaved_by
from apps.runs.models import Job

register = template.Library()


@register.inclusion_tag("runs/unsaved.html")
def unsaved_resources(job: Job) -> dict[str, object]:
    unsaved = unsaved_by(job)
    return {"unsaved": unsaved, "blocks": {"snippet": import_blocks(unsaved)}}
