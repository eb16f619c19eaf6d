"""Telling hosts about previews: following their progress, taking turns, posting, trying again."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from datetime import datetime, timedelta

from django.db import Error as DatabaseError
from django.db.models import QuerySet
from django.utils import timezone

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.core import keys
from apps.githosts.hosts import Client, HostError, RemoteComment, client_of
from apps.githosts.models import Connection, Preview, PullRequest, Report, Sender
from apps.githosts.previews import report_due
from apps.githosts.reports.comment import comment_text, marker_of
from apps.githosts.reports.results import PreviewResults, results_of, shared_status
from apps.runs import lifecycle
from apps.runs.lifecycle import Status

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 30

_ENDS = (Status.FINISHED, Status.FAILED, Status.CANCELED, Status.INTERRUPTED)
_BATCH = 10
_LEASE = timedelta(minutes=2)
# Hosts limit writes, so results that arrive while other stacks still plan are gathered.
_GATHERING = timedelta(seconds=20)
_FIRST_RETRY = timedelta(seconds=15)
_LONGEST_RETRY = timedelta(hours=1)
_LONGEST_REST = timedelta(minutes=5)


def previews_follow() -> None:
    events_follow("git-reports", [f"run.{end.value}" for end in _ENDS], _preview_ended)


def reports_send() -> None:
    due = Report.objects.filter(due_at__lte=timezone.now())
    for connection_id in set(due.values_list("pull_request__connection", flat=True)):
        with suppress(_TurnLost), _turn(connection_id) as turn:
            of_connection = due.filter(pull_request__connection=connection_id).order_by("due_at")
            for report_id in of_connection.values_list("pk", flat=True)[:_BATCH]:
                if not _send(report_id, turn):
                    break


def reports_refresh(connection: Connection) -> None:
    """Try failed reports again at once, and put back comments that were deleted."""
    Sender.objects.filter(connection=connection).update(rests_until=None)
    reports = reports_of(connection.pk).exclude(error="", comment_id="")
    reports.update(due_at=timezone.now(), attempts=0)


def reports_of(connection_id: int) -> QuerySet[Report]:
    """Those of its open pull requests."""
    return Report.objects.filter(pull_request__connection=connection_id, pull_request__is_open=True)


def failing_reports(connection_id: int) -> QuerySet[Report]:
    return reports_of(connection_id).exclude(error="").order_by("-pk")


@dataclass(frozen=True)
class Posting:
    """Makes a pull request's comment and commit status say what is true now."""

    client: Client
    report: Report
    previews: PreviewResults
    # Raises if another process has taken over, whose news may be fresher.
    before_writing: Callable[[], None]

    def comment(self) -> None:
        request, text = self.previews.pull_request, comment_text(self.previews)
        if ours := self._saved_comment() or self._unsaved_comment():
            self._save(comment_id=str(ours.id))
            if ours.body != text:
                self.before_writing()
                self.client.comment_update(request.number, ours.id, text)
        elif self.previews.stacks:
            self.before_writing()
            self._save(comment_id=str(self.client.comment_create(request.number, text)))

    def status(self) -> None:
        status = shared_status(self.previews)
        status_hash = keys.sha256(keys.canonical_json(astuple(status)))
        if status_hash != self.report.posted_hash:
            self.before_writing()
            # If the reply is lost, nobody knows which of the two statuses the host has.
            self._save(posted_hash="")
            self.client.status_set(status)
            self._save(posted_hash=status_hash)

    def replies(self) -> None:
        request = self.previews.pull_request
        commands = request.connection.plan_commands.filter(number=request.number)
        for command in commands.exclude(reply=""):
            self.before_writing()
            # A reply that may have arrived is not sent twice.
            row = commands.filter(pk=command.pk)
            row.update(reply="")
            try:
                self.client.comment_create(request.number, command.reply)
            except HostError as error:
                if error.retry_after or 400 <= (error.status or 0) < 500:
                    row.update(reply=command.reply)
                raise

    def _saved_comment(self) -> RemoteComment | None:
        if not self.report.comment_id:
            return None
        number = self.previews.pull_request.number
        try:
            return self.client.comment(number, int(self.report.comment_id))
        except HostError as error:
            if error.status == 404:
                return None
            raise

    def _unsaved_comment(self) -> RemoteComment | None:
        """One posted just before a crash. Anyone can copy the marker, but not the author."""
        request = self.previews.pull_request
        marker = marker_of(request.connection)
        marked = [c for c in self.client.comments(request.number) if c.body.startswith(marker)]
        own_id = self.client.own_id() if marked else None
        return next((each for each in marked if each.author_id == own_id), None)

    def _save(self, **values: str) -> None:
        Report.objects.filter(pk=self.report.pk).update(**values)


def _preview_ended(event: Event) -> None:
    preview = Preview.objects.filter(run=event.run_id).select_related("pull_request").first()
    if preview is None or preview.commit != preview.pull_request.head_commit:
        return
    request, now = preview.pull_request, timezone.now()
    if request.previews.filter(commit=preview.commit, run__status__in=lifecycle.WORKING).exists():
        report = Report.objects.filter(pull_request=request)
        report.filter(due_at=None).update(due_at=now + _GATHERING)
        if report.filter(due_at__gt=now).exists():
            return
    report_due(request)


class _TurnLost(Exception):
    """Another process has the host, or it is to be left alone."""


@dataclass
class _Turn:
    connection_id: int
    until: datetime

    @property
    def held(self) -> QuerySet[Sender]:
        return Sender.objects.filter(connection=self.connection_id, lease_until=self.until)

    def renew(self) -> None:
        until = timezone.now() + _LEASE
        if not self.held.update(lease_until=until):
            raise _TurnLost
        self.until = until


@contextmanager
def _turn(connection_id: int) -> Iterator[_Turn]:
    now = timezone.now()
    if not Connection.objects.filter(pk=connection_id).exclude(api_paused_until__gt=now).exists():
        raise _TurnLost
    Sender.objects.get_or_create(connection_id=connection_id)
    turn = _Turn(connection_id, now + _LEASE)
    sender = Sender.objects.filter(connection=connection_id)
    free = sender.exclude(lease_until__gt=now).exclude(rests_until__gt=now)
    if not free.update(lease_until=turn.until):
        raise _TurnLost
    try:
        yield turn
    finally:
        turn.held.update(lease_until=None)


def _send(report_id: int, turn: _Turn) -> bool:
    """Whether the host is fit for the next report."""
    # Read before what it reports on: a change after this moves `due_at`, and is sent next time.
    if (report := Report.objects.filter(pk=report_id).first()) is None:
        return True
    try:
        _post(report, turn)
    except HostError as error:
        _note_failure(report, turn, error)
        return not _is_whole_host(error)
    except (_TurnLost, DatabaseError):
        raise
    except Exception:
        logger.exception("Report %s could not be written", report_id)
        detail = "The portal could not write the report. The scheduler's log says why."
        _note_failure(report, turn, HostError(detail, status=0))
    else:
        _note(report, turn, due_at=None, attempts=0, error="")
    return True


def _post(report: Report, turn: _Turn) -> None:
    request = PullRequest.objects.select_related("connection").get(pk=report.pull_request_id)
    if not (request.is_open and request.connection.follows_requests):
        return
    posting = Posting(client_of(request.connection), report, results_of(request), turn.renew)
    try:
        # A queue entry would overwrite what its pull request's own comment says.
        if not request.queue_branch:
            posting.comment()
    except HostError as error:
        # A locked conversation must not leave a required status pending.
        if not _is_whole_host(error):
            posting.status()
        raise
    posting.status()
    if not request.queue_branch:
        posting.replies()


def _is_whole_host(error: HostError) -> bool:
    return error.status in (None, 401, 502, 503, 504) or error.retry_after is not None


def _note_failure(report: Report, turn: _Turn, error: HostError) -> None:
    now, attempts = timezone.now(), report.attempts + 1
    asked = timedelta(seconds=error.retry_after or 0)
    wait = max(asked, min(_FIRST_RETRY * 2 ** min(report.attempts, 10), _LONGEST_RETRY))
    if asked:
        Connection.objects.filter(pk=turn.connection_id).update(api_paused_until=now + asked)
    if _is_whole_host(error):
        turn.held.update(rests_until=now + min(wait, _LONGEST_REST))
    due_at = now + wait if attempts < MAX_ATTEMPTS else None
    _note(report, turn, due_at=due_at, attempts=attempts, error=str(error))


def _note(
    report: Report, turn: _Turn, *, due_at: datetime | None, attempts: int, error: str
) -> None:
    row = Report.objects.filter(pk=report.pk)
    row.update(attempts=attempts, error=error)
    row.filter(due_at=report.due_at).update(due_at=due_at)
    if error or report.error:
        failing = failing_reports(turn.connection_id)
        shown = error or failing.values_list("error", flat=True).first() or ""
        Connection.objects.filter(pk=turn.connection_id).update(report_error=shown)


LOOPS: tuple[Callable[[], None], ...] = (previews_follow, reports_send)
