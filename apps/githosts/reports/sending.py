"""When hosts are told about previews: following their progress, taking turns, trying again."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import Error as DatabaseError
from django.db.models import QuerySet
from django.utils import timezone

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.githosts.hosts import HostError, client_of
from apps.githosts.models import Connection, Preview, PullRequest, Report, Sender
from apps.githosts.reports.due import report_due
from apps.githosts.reports.posting import Posting
from apps.githosts.reports.results import results_of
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
        posting.comment()
    except HostError as error:
        # A locked conversation must not leave a required status pending.
        if not _is_whole_host(error):
            posting.status()
        raise
    posting.status()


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
