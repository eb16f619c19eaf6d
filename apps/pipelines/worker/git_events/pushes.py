"""The scheduler's part in following repositories. Workers do the looking."""

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.githosts.models import Connection
from apps.githosts.services import check_request, due_checks_send
from apps.pipelines.worker.git_events.waiting import branch_checks_send

_STACK_ACTIONS = ("stack.created", "stack.changed", "stack.restored")


def repositories_follow() -> None:
    events_follow("repositories", _STACK_ACTIONS, _note_where_stack_starts)
    due_checks_send()


def _note_where_stack_starts(event: Event) -> None:
    """Or else its first push would have nothing to be compared with."""
    for connection in Connection.objects.filter(repository__stacks__slug=event.stack):
        check_request(connection)


LOOPS = (repositories_follow, branch_checks_send)
