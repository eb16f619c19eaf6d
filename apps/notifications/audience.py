"""Who is told. Each person is sent everything that concerns them, until they opt out."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Q, QuerySet

from apps.accounts.models import Role, User
from apps.accounts.permissions import require_unscoped
from apps.approvals.orders import was_ordered
from apps.audit.services import changes_between, event_record
from apps.core.actor import Actor
from apps.discussions.reviews import could_approve
from apps.notifications import mail
from apps.notifications.channels import known_topics
from apps.notifications.models import OptOut, Route, Topic
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.permissions import people_with

WHEN_MAILED = {
    Topic.APPROVAL_NEEDED: "A run waits, and you can approve it.",
    Topic.DECIDED: "Your run is decided, or one that no person requested on your team's stack.",
    Topic.APPLY_RESULT: "An apply that you requested or ordered, or your team's, ends or is held.",
    Topic.VERIFICATION_FAILED: "Such an apply fails its checks afterwards.",
    Topic.NEW_DRIFT: "A check finds new drift on your team's stack.",
    Topic.LOCK_HELD: "Your run, or one on your team's stack, has held the state's lock for long.",
    Topic.EMERGENCY: "Someone else makes one on a stack that you approve for, or your team's.",
    Topic.COMMENT: "Someone else writes about a change that you requested, decided or discussed.",
    Topic.REVIEW_REQUESTED: "A run's requester asks you by name to review it.",
}


def channel_ids_for(topic: Topic, stack: Stack) -> set[int]:
    routes = Route.objects.filter(
        Q(team=None) | Q(team=stack.owner_team_id),
        Q(environment=None) | Q(environment=stack.environment_id),
        Q(stack=None) | Q(stack=stack),
        channel__enabled=True,
    )
    return {pk for pk, topics in routes.values_list("channel", "topics") if topic in topics}


def user_ids_for(topic: Topic, run: Run, concerned: set[int] | None = None) -> set[int]:
    if not mail.is_configured():
        return set()
    concerned = _concerned(topic, run) if concerned is None else concerned
    readers = people_with(Role.VIEWER, run.stack).filter(pk__in=concerned)
    return _ids(readers.exclude(email="").exclude(opt_outs__topic=topic))


def topics_wanted(user: User) -> list[str]:
    unwanted = set(user.opt_outs.values_list("topic", flat=True))
    return [topic for topic in Topic.values if topic not in unwanted]


@transaction.atomic
def preferences_set(*, actor: Actor, events: Collection[str]) -> None:
    require_unscoped(actor)
    assert actor.user_id is not None
    user = User.objects.select_for_update(no_key=True).get(pk=actor.user_id)
    wanted = known_topics(events)
    if changes := changes_between({"events": topics_wanted(user)}, {"events": wanted}):
        user.opt_outs.all().delete()
        OptOut.objects.bulk_create(
            OptOut(user=user, topic=topic) for topic in Topic.values if topic not in wanted
        )
        event_record(
            actor=actor, action="user.notifications_changed", subject=user.username, details=changes
        )


def _concerned(topic: Topic, run: Run) -> set[int]:
    stack = run.stack
    requester = {run.requester_id} if run.requester_id and run.requester_is_person else set()
    owners = _ids(stack.owner_team.members.all()) if stack.owner_team else set()
    match topic:
        case Topic.APPROVAL_NEEDED if run.status == Status.NEEDS_APPROVAL:
            return _ids(could_approve(run))
        case Topic.APPROVAL_NEEDED:
            return set()
        case Topic.EMERGENCY:
            return (_ids(people_with(Role.APPROVER, stack)) | owners) - requester
        case Topic.DECIDED:
            return requester or owners
        case Topic.NEW_DRIFT:
            return owners
        case Topic.APPLY_RESULT if was_ordered(run) and run.apply_order.user_id:
            return requester | owners | {run.apply_order.user_id}
        case _:
            return requester | owners


def _ids(users: QuerySet[User]) -> set[int]:
    return set(users.values_list("pk", flat=True))
