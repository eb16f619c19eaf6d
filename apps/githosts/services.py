"""When a repository is looked at. Its row says so, and one worker at a time holds its lease."""

import time
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.githosts.models import Connection
from iacportal.celery import send_after_commit

CHECK_TASK = "repository_check"

_LEASE = timedelta(minutes=2)
_RESEND_AFTER = timedelta(minutes=1)
_FIRST_RETRY_SECONDS = 15
_LONGEST_RETRY_SECONDS = 3600
# A host's API can lag behind its own webhook, so a fresh delivery gets a second poll.
_SECOND_POLL_SECONDS = 60


def check_request(connection: Connection) -> None:
    """Have a worker poll the repository soon. Any number of requests make one poll."""
    Connection.objects.filter(pk=connection.pk).update(check_due_at=timezone.now())


def due_checks_send() -> None:
    now = timezone.now()
    unsent = _due(now).filter(Q(check_sent_at=None) | Q(check_sent_at__lt=now - _RESEND_AFTER))
    for connection_id in list(unsent.values_list("pk", flat=True)):
        if unsent.filter(pk=connection_id).update(check_sent_at=now):
            send_after_commit(CHECK_TASK, connection_id)


def _due(now: datetime) -> QuerySet[Connection]:
    unscheduled = Q(check_due_at=None) & (Q(poll_seconds__isnull=False) | Q(last_checked_at=None))
    return Connection.objects.filter(
        Q(check_due_at__lte=now) | unscheduled,
        Q(check_lease_until=None) | Q(check_lease_until__lt=now),
    )


class Check:
    """One worker's poll of a repository."""

    def __init__(self, connection: Connection, started_at: datetime) -> None:
        self.connection = connection
        self._started_at = started_at
        self._renewed = time.monotonic()
        self._row = Connection.objects.filter(pk=connection.pk)

    @classmethod
    def claim(cls, connection_id: int) -> "Check | None":
        """None if it is not due, or another worker is at it."""
        now = timezone.now()
        # It stays due, so that it is made again if this worker dies.
        lease = {"check_due_at": now + _LEASE, "check_lease_until": now + _LEASE}
        if not _due(now).filter(pk=connection_id).update(check_sent_at=None, **lease):
            return None
        return cls(Connection.objects.select_related("repository").get(pk=connection_id), now)

    def is_called_off(self) -> bool:
        """Renews the lease now and then. True once the repository has been disconnected."""
        if time.monotonic() - self._renewed < _LEASE.total_seconds() / 6:
            return False
        self._renewed = time.monotonic()
        return not self._row.update(check_lease_until=timezone.now() + _LEASE)

    def finish(self, problems: list[str]) -> None:
        failures = self.connection.failed_checks + 1 if problems else 0
        wait = self._seconds_to_next(failures)
        # A request that came in meanwhile has moved the time, and stands.
        self._row.filter(check_due_at=self._started_at + _LEASE).update(
            check_due_at=timezone.now() + timedelta(seconds=wait) if wait else None
        )
        self._row.update(
            last_checked_at=self._started_at,
            error="\n".join(dict.fromkeys(problems)),
            failed_checks=failures,
            check_lease_until=None,
        )

    def _seconds_to_next(self, failures: int) -> int | None:
        connection = self.connection
        waits = [connection.poll_seconds] if connection.poll_seconds else []
        if failures:
            waits.append(min(_FIRST_RETRY_SECONDS << min(failures - 1, 10), _LONGEST_RETRY_SECONDS))
        just_now = self._started_at - timedelta(seconds=_SECOND_POLL_SECONDS)
        if connection.last_delivery_at and connection.last_delivery_at > just_now:
            waits.append(_SECOND_POLL_SECONDS)
        return min(waits, default=None)
