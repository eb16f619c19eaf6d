"""What the scheduler does for notifications."""

import logging
import threading
from collections.abc import Callable

from django.db import Error as DatabaseError
from django.db import connection

from apps.notifications.outbox import outbox_fill
from apps.notifications.sending import Lane, lane_empty, lanes_due

logger = logging.getLogger(__name__)

_senders: dict[Lane, threading.Thread] = {}


def senders_start() -> None:
    """Each lane has a thread of its own, so a dead endpoint holds up only its own messages."""
    for lane in [lane for lane, sender in _senders.items() if not sender.is_alive()]:
        del _senders[lane]
    for lane in lanes_due() - _senders.keys():
        _senders[lane] = threading.Thread(target=_send, args=(lane,), daemon=True)
        _senders[lane].start()


def _send(lane: Lane) -> None:
    try:
        lane_empty(lane)
    except DatabaseError as error:
        logger.warning("Notifications cannot use the database: %s", error)
    finally:
        connection.close()


LOOPS: tuple[Callable[[], None], ...] = (outbox_fill, senders_start)
