"""A running job's line to the database: heartbeat, log and progress out; cancel and kill in.

It has a thread of its own, so that a slow or absent database never holds up the engine.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import Error as DatabaseError
from django.db import close_old_connections, connection
from django.utils import timezone

from apps.core.database import UNAVAILABLE
from apps.pipelines.portal import JobProgress, Stop
from apps.runs.models import Job, LogChunk
from apps.runs.queue import lease_length

logger = logging.getLogger(__name__)

T = TypeVar("T")

_TICK_SECONDS = 0.2
# How long a cancel may go unnoticed.
_LISTEN_SECONDS = 0.5
# Readers take a hundred chunks at a time, so this bounds their memory.
_CHUNK_CHARACTERS = 32_000
_PATIENCE_SECONDS = 300

# A process runs one job at a time. Keeping the thread keeps its database connection.
_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="reporter")


class Reporter:
    def __init__(self, job: Job) -> None:
        self.stop = Stop()
        self._job = Job.objects.filter(pk=job.pk)
        self._run_id = job.run_id
        self._lines: list[str] = []
        self._deferred: list[Callable[[], None]] = []
        self._columns: dict[str, object] = {}
        self._saved_columns = self._columns
        self._next_heartbeat = time.monotonic() + _heartbeat_seconds()
        self._next_listen = 0.0
        self._flushing = threading.Lock()
        self._stopped = threading.Event()

    def __enter__(self) -> "Reporter":
        self._looping = _thread.submit(self._loop)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._looping.result()

    def log(self, lines: Iterable[str]) -> None:
        """The caller has scrubbed them."""
        stamp = f"{timezone.localtime():%H:%M:%S}"
        self._lines.extend([f"{stamp}  {line}\n".replace("\0", "") for line in lines])

    def report(self, progress: JobProgress) -> None:
        self._columns = {**self._columns, **progress}

    def defer(self, action: Callable[[], None]) -> None:
        """Have it done once the database answers, before the job ends. It may be repeated."""
        self._deferred.append(action)

    def flush(self) -> None:
        with self._flushing:
            while self._deferred:
                self._deferred[0]()
                del self._deferred[0]
            while batch := self._next_chunk():
                LogChunk.objects.create(run_id=self._run_id, text="".join(batch))
                del self._lines[: len(batch)]
                # Storing a long log can take longer than a lease lasts.
                self._renew_lease()
            columns = self._columns
            if columns is not self._saved_columns:
                self._job.update(**columns)
                self._saved_columns = columns

    def _next_chunk(self) -> list[str]:
        batch, size = [], 0
        for line in self._lines:
            batch.append(line)
            if (size := size + len(line)) >= _CHUNK_CHARACTERS:
                break
        return batch

    def _loop(self) -> None:
        close_old_connections()
        while not self._stopped.wait(_TICK_SECONDS):
            try:
                self._renew_lease()
                if time.monotonic() >= self._next_listen:
                    self._listen()
                self.flush()
            except DatabaseError as error:
                logger.warning("Run %s cannot reach the database: %s", self._run_id, error)
                connection.close()
                self._stopped.wait(1)

    def _renew_lease(self) -> None:
        if time.monotonic() >= self._next_heartbeat:
            running = self._job.filter(state=Job.State.RUNNING)
            running.update(lease_expires_at=timezone.now() + lease_length())
            self._next_heartbeat = time.monotonic() + _heartbeat_seconds()

    def _listen(self) -> None:
        state, canceled, gives_way, killed = self._job.values_list(
            "state", "cancel_requested_at", "gives_way", "kill_requested_at"
        ).get()
        lease_lost = state != Job.State.RUNNING
        self.stop = Stop(
            cancel_requested=canceled is not None or gives_way,
            only_gives_way=gives_way and canceled is None and not lease_lost,
            kill_requested=killed is not None,
            lease_lost=lease_lost,
        )
        self._next_listen = time.monotonic() + _LISTEN_SECONDS


def _heartbeat_seconds() -> float:
    return lease_length().total_seconds() / 5


def persistently(action: Callable[[], T]) -> T:
    """Outlast a database restart. `action` must be safe to repeat."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return action()
        except UNAVAILABLE:
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(1)
