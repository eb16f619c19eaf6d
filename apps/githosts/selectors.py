"""Pull requests as one person may see them."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet

from apps.accounts.models import Role
from apps.core.errors import NotFound
from apps.githosts.models import Connection, PullRequest
from apps.githosts.previews import waiting_stacks
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.permissions import Access


@dataclass(frozen=True)
class RequestSummary:
    """Of a request's head commit, leaving out the stacks that the person has no role on."""

    request: PullRequest
    previews: list[Run]
    waiting: list[Stack]
    # Those of `waiting` on which they are an operator.
    allowable: list[Stack]


def connections_visible(access: Access) -> QuerySet[Connection]:
    if access.is_portal_admin:
        return Connection.objects.all()
    return Connection.objects.filter(
        Exists(access.stacks().filter(repository=OuterRef("repository")))
    )


def requests_visible(access: Access) -> QuerySet[PullRequest]:
    """Those that affect a stack in sight, or affect none of a repository that has one."""
    affected = PullRequest.stacks.through.objects.filter(pullrequest=OuterRef("pk"))
    return PullRequest.objects.filter(
        Exists(affected.filter(access.holds(Role.VIEWER, on="stack"))) | ~Exists(affected),
        connection__in=connections_visible(access).filter(previews_requests=True),
    ).select_related("connection__repository")


def request_get(access: Access, pull_request_id: int) -> PullRequest:
    if (found := requests_visible(access).filter(pk=pull_request_id).first()) is None:
        raise NotFound("There is no such pull request, or you have no role on its stacks.")
    return found


def summary_of(access: Access, request: PullRequest) -> RequestSummary:
    runs = Run.objects.filter(
        access.holds(Role.VIEWER, on="stack"),
        request_preview__pull_request=request,
        request_preview__commit=request.head_commit,
    )
    latest = {run.stack_id: run for run in runs.select_related("stack").order_by("stack", "pk")}
    waiting = [stack for stack in waiting_stacks(request) if access.can(Role.VIEWER, stack)]
    allowable = [stack for stack in waiting if access.can(Role.OPERATOR, stack)]
    return RequestSummary(request, list(latest.values()), waiting, allowable)
