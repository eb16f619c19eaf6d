"""Plans that a push asks for, and who counts as their requester."""

from django.db import transaction
from django.db.models import Q, QuerySet

from apps.approvals.services import run_refresh
from apps.core.actor import PORTAL, Actor
from apps.githosts.models import Connection, HostAccount, Position, Push, PushedRun
from apps.runs import lifecycle
from apps.runs.jobs import job_enqueue
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import co_requesters_record, run_open, run_withdraw
from apps.runs.transitions import run_lock, run_record
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock

GIT = Actor.system("git")

_NOT_STARTED = {Status.QUEUED, Status.PLANNING, *lifecycle.UNDECIDED}
_CAME_TO_NOTHING = {Status.FAILED, Status.CANCELED, Status.INTERRUPTED, Status.STALE}


def actor_of(push: Push | None) -> Actor:
    """The user whom an administrator has linked to the pusher's account, or else nobody."""
    return _requester_of(push)[0]


def _requester_of(push: Push | None) -> tuple[Actor, list[int]]:
    """With the IDs of those who linked the account."""
    if push is None:
        return GIT, []
    theirs = Q(account_id="", login__iexact=push.login)
    if push.account_id:
        theirs |= Q(account_id=push.account_id)
    links = HostAccount.objects.filter(theirs, host=push.connection.host, user__is_active=True)
    link = links.order_by("-account_id").first()
    return (link.user.actor, link.linked_by) if link else (GIT, [])


@transaction.atomic
def push_plan(*, position: Position, head: str, push: Push | None) -> None:
    """Move the stack on to `head`, and plan it. A pusher needs no role for that."""
    stack = stack_lock(position.stack_id)
    unmoved = Position.objects.filter(pk=position.pk, commit=position.commit)
    if not unmoved.update(commit=head) or stack.archived_at or _is_planned_by_hand(stack, head):
        return
    for earlier in stack.runs.filter(status=Status.QUEUED, pushed__isnull=False):
        run_withdraw(run=earlier, note=f"A later push, {head[:7]}, is planned instead.")
    actor, named_by = _requester_of(push)
    reason = f"Push of {head[:7]} to {position.branch}"
    run = Run(stack=stack, reason=reason, requester_named_by=named_by)
    run_open(actor=actor, run=run)
    job_enqueue(run, Job.Phase.PLAN)
    PushedRun.objects.create(
        run=run,
        branch=position.branch,
        before=position.commit,
        after=head,
        pusher=push.login if push else "",
    )


def _is_planned_by_hand(stack: Stack, head: str) -> bool:
    """Another plan would only supersede that one, and throw its approvals away."""
    latest = stack.runs.filter(kind=Run.Kind.PLAN).first()
    return (
        latest is not None
        and (latest.commit, latest.mode, latest.targets) == (head, Run.Mode.NORMAL, [])
        and latest.status not in _CAME_TO_NOTHING
        and not hasattr(latest, "pushed")
    )


def without_pusher(connection: Connection) -> QuerySet[PushedRun]:
    """Plans whose push was seen before its delivery came, and that have not been applied."""
    return PushedRun.objects.filter(
        pusher="", run__status__in=_NOT_STARTED, run__stack__repository=connection.repository_id
    ).select_related("run__stack")


def pusher_record(pushed: PushedRun, push: Push) -> None:
    """If they have approved the plan meanwhile, that stops counting."""
    actor, named_by = _requester_of(push)
    with transaction.atomic():
        run = run_lock(pushed.run)
        is_news = PushedRun.objects.filter(pk=pushed.pk, pusher="").update(pusher=push.login)
        if not is_news or actor == GIT or run.status not in _NOT_STARTED:
            return
        run.requester_id, run.requester_name = actor.user_id, actor.name
        run.requester_is_person, run.requester_named_by = actor.is_person, named_by
        run.save()
        co_requesters_record(run, actor)
        details = {"requester": actor.name, "login": push.login, "commit": push.after}
        run_record(actor=PORTAL, action="run.pusher_identified", run=run, details=details)
    run_refresh(run)
