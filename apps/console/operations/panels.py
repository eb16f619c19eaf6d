"""What a stack's own pages show of operations and repairs."""

from apps.console.operations.forms import FORMS
from apps.console.runs.related import left_unsaved
from apps.repairs.models import StateOperation
from apps.repairs.preconditions import has_own_backend, rescued_job
from apps.repairs.services import open_repair_run, repair_needed
from apps.runs import lifecycle
from apps.stacks.models import Stack
from apps.states.versions import held_version

Kind = StateOperation.Kind


def operations_offered(stack: Stack) -> list[dict[str, str]]:
    kinds = [Kind.PUSH_RESCUED] if rescued_job(stack) else []
    kinds += [Kind.IMPORT, Kind.MOVE, Kind.REMOVE, Kind.UNTAINT, Kind.REPLACE_PROVIDER]
    if has_own_backend(stack):
        kinds.append(Kind.ADOPT_REMOTE)
    elif held_version(stack) is None or not stack.resources.exists():
        kinds += [Kind.ADOPT_FILE, Kind.ADOPT_REMOTE]
    return [
        {"title": form.kind.label, "route": form.route, "icon": form.icon, "summary": form.summary}
        for form in map(FORMS.__getitem__, kinds)
    ]


def recovery_of(stack: Stack) -> dict[str, object]:
    """The repair that the stack needs, and any open run that is already dealing with it."""
    if (repair := repair_needed(stack)) is None:
        return {}
    rehearsed = stack.runs.filter(state_operation__kind__in=[Kind.PUSH_RESCUED, Kind.FORCE_UNLOCK])
    return {
        "repair": repair,
        "repair_run": open_repair_run(stack),
        "recovery_run": rehearsed.exclude(status__in=lifecycle.ENDED).first(),
        "left": left_unsaved(repair),
    }
