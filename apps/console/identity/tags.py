from django import template

from apps.credentials.models import RunIdentity
from apps.runs.models import Run

register = template.Library()


@register.filter
def identities(run: Run) -> list[RunIdentity]:
    """Who the run is to the cloud. While it waits for a decision, only the apply matters."""
    found = list(run.identities.all())
    return found[-1:] if run.is_undecided else found
