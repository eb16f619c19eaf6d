"""Filling the outbox from what has been committed. Nothing here touches the network."""

import msgspec
from django.db import transaction

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.notifications import audience
from apps.notifications.alerts import ACTIONS, Alert, alerts_in, long_held_locks
from apps.notifications.models import Delivery, Notice
from apps.notifications.wording import message_of


def outbox_fill() -> None:
    events_follow("notifications", ACTIONS, _event_announce)
    for alert in long_held_locks():
        _announce(alert)


def _event_announce(event: Event) -> None:
    for alert in alerts_in(event):
        _announce(alert)


def _announce(alert: Alert) -> None:
    if Notice.objects.filter(key=alert.key).exists():
        return
    topic, run = alert.topic, alert.run
    deliveries = [
        *(Delivery(channel_id=pk) for pk in sorted(audience.channel_ids_for(topic, run.stack))),
        *(Delivery(user_id=pk) for pk in sorted(audience.user_ids_for(topic, run))),
    ]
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
