"""Previews of pull requests. Those of a fork wait until an operator allows the commit."""

from collections.abc import Sequence
from enum import Enum, auto

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.core.errors import Conflict, Forbidden
from apps.githosts.hosts import RemoteRequest
from apps.githosts.models import Connection, Preview, PullRequest, Report
from apps.githosts.pushed import actor_of
from apps.githosts.services import check_request
from apps.runs.jobs import job_enqueue
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import run_open, run_withdraw
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stack_lock

# What previews rest on. When one of them changes, they are worked out again.
_GROUNDS = ("head_commit", "base_branch", "is_open", "is_from_fork")


class Again(Enum):
    """What came of asking for another preview of a stack."""

    PLANNED = auto()
    QUEUED = auto()
    NO_ROLE = auto()
    NOT_ALLOWED = auto()


def request_store(connection: Connection, remote: RemoteRequest) -> PullRequest:
    """Take over what the host says of a request."""
    values = {
        "title": remote.title.replace("\0", "")[:300],
        "url": remote.url if remote.url.startswith(("https://", "http://")) else "",
        "author": remote.author_login,
        "author_id": str(remote.author_id),
        "head_ref": remote.head_ref,
        **{name: getattr(remote, name) for name in _GROUNDS},
    }
    request, is_new = connection.pull_requests.get_or_create(
        number=remote.number, queue_branch="", defaults=values
    )
    changed = [name for name, value in values.items() if getattr(request, name) != value]
    if set(changed) & set(_GROUNDS):
        values |= {"previewed_commit": "", "allowed_commit": "", "error": ""}
    if changed:
        earlier_head = request.head_commit
        _update(request, **values)
        _withdraw_overtaken(request)
        commit_reports_due(connection.pk, earlier_head)
    if changed or is_new:
        report_due(request)
    return request


def request_close(request: PullRequest) -> None:
    _update(request, is_open=False)
    _withdraw_overtaken(request)
    commit_reports_due(request.connection_id, request.head_commit)


def previews_start(
    request: PullRequest,
    stacks: Sequence[Stack],
    *,
    allowed: Sequence[Stack] = (),
    error: str = "",
    in_background: bool = False,
) -> None:
    """Record which stacks the head commit affects, and preview them: a fork's, only `allowed`."""
    request.stacks.set(stacks)
    _withdraw_overtaken(request)
    actor = actor_of(request.connection.pushes.filter(after=request.head_commit).first())
    for stack in allowed if request.is_from_fork else stacks:
        _preview(actor, request, stack, in_background=in_background)
    worked_out = {"previewed_commit": request.head_commit, "is_from_fork": request.is_from_fork}
    _update(request, error=error, **worked_out)
    _settle(request)


def commit_allow(*, actor: Actor, request: PullRequest, commit: str) -> None:
    """Let a fork's commit run on each waiting stack on which the actor is an operator."""
    access = Access(actor)
    if not any(access.can(Role.OPERATOR, stack) for stack in request.stacks.all()):
        raise Forbidden("This needs the operator role on a stack that the request affects.")
    if commit != request.head_commit:
        raise Conflict(
            f"The head of {request} is {request.head_commit}. Read that commit before allowing it.",
            code="wrong_commit",
        )
    stacks = [stack for stack in waiting_stacks(request) if access.can(Role.OPERATOR, stack)]
    if not stacks:
        raise Conflict(f"None of your stacks is waiting for {request} to be allowed.")
    for stack in stacks:
        _preview(actor, request, stack, allows=True)
    _settle(request)
    if request.connection.pull_requests.filter(is_open=True).exclude(queue_branch="").exists():
        # Entries of the merge queue may be waiting for this.
        check_request(request.connection)


@transaction.atomic
def preview_again(*, actor: Actor, request: PullRequest, stack: Stack) -> Again:
    """This allows nothing: a comment names no commit, so a fork could push one just before it."""
    stack = stack_lock(stack.pk)
    earlier = _current_previews(request).filter(run__stack=stack)
    if not Access(actor).can(Role.OPERATOR, stack):
        return Again.NO_ROLE
    if request.is_from_fork and not earlier.exists():
        return Again.NOT_ALLOWED
    if earlier.filter(run__status=Status.QUEUED).exists():
        return Again.QUEUED
    _preview_open(actor, request, stack, reason=f"Preview of {request}, asked for in a comment")
    return Again.PLANNED


def waiting_stacks(request: PullRequest) -> list[Stack]:
    """Those on which a fork's head commit has yet to be allowed."""
    if not (request.is_from_fork and request.is_open and request.is_worked_out):
        return []
    stacks = request.stacks.filter(archived_at=None, repository=request.connection.repository_id)
    return list(stacks.exclude(pk__in=_current_previews(request).values("run__stack")))


def report_due(pull_request: PullRequest) -> None:
    Report.objects.update_or_create(pull_request=pull_request, defaults={"due_at": timezone.now()})
    commit_reports_due(pull_request.connection_id, pull_request.head_commit)


def commit_reports_due(connection_id: int, commit: str) -> None:
    """Requests with the same head share its status, so news of one is news for all."""
    sharing = PullRequest.objects.filter(connection=connection_id, head_commit=commit, is_open=True)
    Report.objects.filter(pull_request__in=sharing).update(due_at=timezone.now())


def _current_previews(request: PullRequest) -> QuerySet[Preview]:
    return request.previews.filter(commit=request.head_commit).exclude(run__status=Status.CANCELED)


@transaction.atomic
def _preview(
    actor: Actor,
    request: PullRequest,
    stack: Stack,
    *,
    allows: bool = False,
    in_background: bool = False,
) -> None:
    stack, commit = stack_lock(stack.pk), request.head_commit
    if stack.archived_at or _current_previews(request).filter(run__stack=stack).exists():
        return
    reason = f"Preview of {request}"
    run = _preview_open(actor, request, stack, reason=reason, in_background=in_background)
    if allows:
        details = {"number": request.number, "author": request.author, "commit": commit}
        run_record(actor=actor, action="run.fork_allowed", run=run, details=details)


def _preview_open(
    actor: Actor, request: PullRequest, stack: Stack, *, reason: str, in_background: bool = False
) -> Run:
    run = Run(stack=stack, kind=Run.Kind.PREVIEW, ref=request.head_commit, reason=reason)
    run_open(actor=actor, run=run)
    job_enqueue(run, Job.Phase.PLAN, is_background=in_background)
    request.previews.create(run=run, commit=request.head_commit)
    return run


def _settle(request: PullRequest) -> None:
    if request.is_from_fork:
        _update(request, allowed_commit="" if waiting_stacks(request) else request.head_commit)
    report_due(request)


def _withdraw_overtaken(request: PullRequest) -> None:
    queued = request.previews.filter(run__status=Status.QUEUED).select_related("run")
    note = f"The {request} {'has left the queue' if request.queue_branch else 'was closed'}."
    if request.is_open:
        queued = queued.exclude(commit=request.head_commit, run__stack__in=request.stacks.all())
        note = f"The {request} has changed."
    for preview in queued:
        run_withdraw(run=preview.run, note=note)


def _update(request: PullRequest, **values: object) -> None:
    for name, value in values.items():
        setattr(request, name, value)
    request.save(update_fields=[*values, "updated_at"])
