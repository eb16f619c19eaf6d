"""What the scheduler does for notifications: it fills the outbox, and starts the senders."""

import logging
import threading
from collections.abc import Callable

import msgspec
from django.db import Error as DatabaseError
from django.db import connection, transaction

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.notifications import audience
from apps.notifications.alerts import ACTIONS, Alert, alerts_in, long_held_locks
from apps.notifications.batches import once_for_batch
from apps.notifications.models import Delivery, Notice
from apps.notifications.sending import Lane, lane_empty, lanes_due
from apps.notifications.wording import message_of

logger = logging.getLogger(__name__)

_senders: dict[Lane, threading.Thread] = {}


def outbox_fill() -> None:
    """From what has been committed. It never touches the network."""
    events_follow("notifications", ACTIONS, _event_announce)
    for alert in long_held_locks():
        _announce(alert)


def senders_start() -> None:
    """Each lane has a thread of its own, so a dead endpoint holds up only its own messages."""
    for lane in [lane for lane, sender in _senders.items() if not sender.is_alive()]:
        del _senders[lane]
    for lane in lanes_due() - _senders.keys():
        _senders[lane] = threading.Thread(target=_send, args=(lane,), daemon=True)
        _senders[lane].start()


def _event_announce(event: Event) -> None:
    for alert in alerts_in(event):
        _announce(alert)


def _announce(alert: Alert) -> None:
    topic, run = alert.topic, alert.run
    user_ids = audience.user_ids_for(topic, run, alert.user_ids)
    deliveries = [
        *(Delivery(channel_id=pk) for pk in sorted(audience.channel_ids_for(topic, run.stack))),
        *(Delivery(user_id=pk) for pk in sorted(user_ids)),
    ]
    if not deliveries or Notice.objects.filter(key=alert.key).exists():
        return
    alert, deliveries = once_for_batch(alert, deliveries)
    if not deliveries:
        return
    fields = {
        "topic": topic,
        "stack": run.stack,
        "happened_at": alert.time,
        "content": msgspec.to_builtins(message_of(alert)),
    }
    with transaction.atomic():
        notice, is_new = Notice.objects.get_or_create(key=alert.key, defaults=fields)
        if is_new:
            for delivery in deliveries:
                delivery.notice = notice
            Delivery.objects.bulk_create(deliveries)


def _send(lane: Lane) -> None:
    try:
        lane_empty(lane)
    except DatabaseError as error:
        logger.warning("Notifications cannot use the database: %s", error)
    finally:
        connection.close()


LOOPS: tuple[Callable[[], None], ...] = (outbox_fill, senders_start)
