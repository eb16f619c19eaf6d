"""A worker's poll of a connected repository: where its branches and pull requests are now."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from http import HTTPStatus
from itertools import groupby

from django.utils import timezone

from apps.githosts import commands, previews, pushed
from apps.githosts.cloning import repository_access
from apps.githosts.hosts import Client, HostError, RemoteRequest, client_of
from apps.githosts.models import Connection, Position, PullRequest, Push
from apps.githosts.queueing import QueueBranch, queue_store
from apps.githosts.services import Check
from apps.pipelines import host
from apps.pipelines.errors import EXPLAINED
from apps.pipelines.worker.git_events.affected import Comparer
from apps.pipelines.worker.git_events.merge_queue import forks_in, queue_branches
from apps.pipelines.worker.git_events.waiting import branches_check
from apps.stacks.models import Stack
from iacportal import git
from iacportal.tf.errors import TfError

logger = logging.getLogger(__name__)

# More than these, as when a busy repository is connected, queue behind people's runs.
_REQUESTS_AT_ONCE = 3


def repository_check(connection_id: int) -> None:
    if (check := Check.claim(connection_id)) is None:
        return
    problems: list[str] = []
    with _noting(problems):
        poll = _Poll(check, problems)
        poll.at_branches()
        if check.connection.follows_requests:
            poll.at_requests()
    with _noting(problems):
        branches_check(check.connection.repository_id, canceled=check.is_called_off)
    check.finish(problems)


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    """What goes wrong inside is shown on the connection, and stops nothing outside."""
    try:
        yield
    except (*EXPLAINED, HostError) as error:
        problems.append(str(error))
    except Exception:
        logger.exception("A poll of a repository failed")
        problems.append("The portal failed unexpectedly. The worker's log has the details.")


def _unlisted(client: Client, request: PullRequest) -> RemoteRequest:
    try:
        found = client.pull_request(request.number)
        return replace(found, head_commit=found.head_commit or request.head_commit)
    except HostError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
    # It has been deleted.
    return RemoteRequest(
        number=request.number,
        title=request.title,
        url="",
        author_login=request.author,
        author_id=request.author_id,
        base_branch=request.base_branch,
        head_commit=request.head_commit,
        head_ref=request.head_ref,
        is_from_fork=request.is_from_fork,
        is_open=False,
    )


def _is_due(request: PullRequest) -> bool:
    if request.error or not request.is_worked_out:
        return True
    # The fork that an entry waits for may have been merged or allowed since.
    return bool(request.queue_branch and previews.waiting_stacks(request))


class _Poll:
    def __init__(self, check: Check, problems: list[str]) -> None:
        self.connection = connection = check.connection
        self.problems = problems
        url, access = connection.repository.url, repository_access(connection.repository)
        self.remote = host.remote(url, access, canceled=check.is_called_off)
        self.comparer = Comparer(self.remote)
        self.stacks = connection.repository.stacks.filter(archived_at=None)
        self._heads: dict[str, str] = {}

    def head_of(self, branch: str) -> str:
        if branch not in self._heads:
            self._heads[branch] = self.remote.fetch(f"refs/heads/{branch}").id
        return self._heads[branch]

    def at_branches(self) -> None:
        connection = self.connection
        followed = self.stacks if connection.plans_pushes else self.stacks.none()
        # A stack that is followed again starts afresh, and does not catch up.
        connection.positions.exclude(stack__in=followed).delete()
        for branch, stacks in groupby(followed.order_by("branch", "pk"), lambda each: each.branch):
            with _noting(self.problems):
                self._at_branch(branch, list(stacks))
        for plan in pushed.without_pusher(connection):
            with _noting(self.problems):
                if push := self._push_behind(plan.run.stack, plan.before, plan.after):
                    pushed.pusher_record(plan, push)

    def _at_branch(self, branch: str, stacks: list[Stack]) -> None:
        head = self.head_of(branch)
        positions = self.connection.positions.filter(branch=branch)
        known = {position.stack_id: position for position in positions}
        unaffected = []
        for stack in stacks:
            with _noting(self.problems):
                position = known.get(stack.pk) or self._first_position(stack, head)
                if self.comparer.affects(stack, position.commit, head):
                    push = self._push_behind(stack, position.commit, head)
                    pushed.push_plan(position=position, head=head, push=push)
                elif position.commit != head:
                    unaffected.append(position.pk)
        positions.filter(pk__in=unaffected).update(commit=head)

    def _first_position(self, stack: Stack, head: str) -> Position:
        """What is in the branch already is not planned, apart from a push just delivered."""
        since = max(stack.created_at, self.connection.last_checked_at or stack.created_at)
        fresh = self.connection.pushes.filter(branch=stack.branch, received_at__gt=since)
        # Deliveries come in any order. The earliest push is the one that follows no other.
        push = fresh.exclude(before__in=fresh.values("after")).first()
        start = {"branch": stack.branch, "commit": push.before if push else head}
        return self.connection.positions.update_or_create(stack=stack, defaults=start)[0]

    def _push_behind(self, stack: Stack, before: str, after: str) -> Push | None:
        """Of the pushes from `before` to `after`, the last that affects the stack.

        None if a delivery is missing, since it could be that one.
        """
        pushes = self.connection.pushes.filter(branch=stack.branch)
        passed = {before}
        while after not in passed:
            passed.add(after)
            if direct := pushes.filter(before=before, after=after).last():
                return direct
            push = pushes.filter(after=after).last()
            # After a rewind, the push that first brought this commit is not the one sought.
            if push is None or self._is_in_history(after, of=before):
                return None
            if self.comparer.affects(stack, push.before, after):
                return push
            after = push.before
        return None

    def _is_in_history(self, commit: str, *, of: str) -> bool:
        return not self.comparer.is_gone(of) and self.remote.merge_base(of, commit) == commit

    def at_requests(self) -> None:
        queue: list[QueueBranch] | None = None
        if self.connection.kind == Connection.Kind.GITHUB:
            with _noting(self.problems):
                queue = queue_branches(self.remote)
        # Only those that came before the host was asked, and only if it answered.
        waiting, asked = commands.commands_waiting(self.connection), []
        with _noting(self.problems):
            self._ask_host()
            asked = waiting
            if queue is not None:
                queue_store(self.connection, queue)
        requests = self.connection.pull_requests.filter(is_open=True)
        due = [each for each in requests if _is_due(each)]
        is_backlog = sum(not each.is_worked_out for each in due) > _REQUESTS_AT_ONCE
        for request in due:
            with _noting(self.problems):
                # The merge queue gives up on a status that takes too long.
                self._at_request(request, in_background=is_backlog and not request.queue_branch)
        for command in asked:
            with _noting(self.problems):
                commands.command_carry_out(command)

    def _ask_host(self) -> None:
        connection = self.connection
        if connection.api_paused_until and connection.api_paused_until > timezone.now():
            raise HostError("The host's API has asked for a pause. Pull requests wait for it.")
        client = client_of(connection)
        try:
            listed = client.open_pull_requests()
            for each in sorted(listed, key=lambda each: each.number):
                with _noting(self.problems):
                    previews.request_store(connection, each)
            numbers = {each.number for each in listed}
            # A list that is read page by page can miss one, so each is asked for before it closes.
            for request in connection.pull_requests.filter(is_open=True, queue_branch=""):
                if request.number not in numbers:
                    previews.request_store(connection, _unlisted(client, request))
        except HostError as error:
            if error.retry_after:
                until = timezone.now() + timedelta(seconds=error.retry_after)
                Connection.objects.filter(pk=connection.pk).update(api_paused_until=until)
            raise

    def _at_request(self, request: PullRequest, *, in_background: bool) -> None:
        errors: list[str] = []
        affected, allowed = [], []
        if stacks := list(self.stacks.filter(branch=request.base_branch)):
            with _noting(errors):
                base = self._base_of(request)
                forks = None
                if request.queue_branch:
                    forks = forks_in(request, base=base, comparer=self.comparer)
                    request.is_from_fork = bool(forks)
                for stack in stacks:
                    try:
                        if self.comparer.affects(stack, base, request.head_commit):
                            affected.append(stack)
                    except TfError as error:
                        errors.append(str(error))
                allowed = forks.allowed_on(affected) if forks else []
        said = "\n".join(dict.fromkeys(errors))
        previews.previews_start(
            request, affected, allowed=allowed, error=said, in_background=in_background
        )
        if errors:
            self.problems.append(f"Some previews of {request} could not be worked out: {errors[0]}")

    def _base_of(self, request: PullRequest) -> str:
        # Some servers give a fork's commit only by this name.
        with suppress(git.RefMissing):
            self.remote.fetch(request.head_ref)
        target = self.head_of(request.base_branch)
        return self.remote.merge_base(target, request.head_commit) or target
