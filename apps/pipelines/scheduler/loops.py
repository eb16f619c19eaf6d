"""The scheduler's work that may wait for an outside service.

Each loop has a thread of its own, so a dead endpoint holds up no sweep, job or other loop.
"""

import logging
import threading
from collections.abc import Callable

from django.db import Error as DatabaseError
from django.db import close_old_connections

from apps.core.database import silent_transactions_limit
from apps.githosts.reports import sending as githosts
from apps.notifications import loops as notifications
from apps.pipelines.scheduler import applies, batches, downstream, health
from apps.pipelines.worker.git_events import pushes
from apps.remasking import flagging as remasking
from apps.retention import pruning as retention

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 2
_PARTS = (
    *(notifications, githosts, pushes, downstream, applies, batches),
    *(health, remasking, retention),
)


def loops_start(stopped: threading.Event) -> None:
    silent_transactions_limit()
    for part in _PARTS:
        for loop in part.LOOPS:
            threading.Thread(target=_repeat, args=(loop, stopped), daemon=True).start()


def _repeat(loop: Callable[[], None], stopped: threading.Event) -> None:
    while not stopped.wait(_EVERY_SECONDS):
        try:
            close_old_connections()
            loop()
        except DatabaseError as error:
            logger.warning("%s cannot use the database: %s", loop.__name__, error)
        except Exception:
            logger.exception("%s failed", loop.__name__)
