"""People hear each piece of routine news once for a batch, and not once for each of its plans."""

from dataclasses import replace

from django.conf import settings
from django.db.models import Q

from apps.notifications.alerts import Alert
from apps.notifications.models import Channel, Delivery, Topic
from apps.rollouts.selectors import batch_with
from apps.verification.models import Verification
from apps.verification.selectors import verification_of

_ROUTINE = {
    (Topic.APPROVAL_NEEDED, None),
    (Topic.DECIDED, "approved"),
    (Topic.APPLY_RESULT, "applied"),
}


def once_for_batch(alert: Alert, deliveries: list[Delivery]) -> tuple[Alert, list[Delivery]]:
    """Without those who have had the like since this run was asked for. A webhook gets them all."""
    run = alert.run
    if (alert.topic, alert.outcome) not in _ROUTINE or (batch := batch_with(run)) is None:
        return alert, deliveries
    if verification_of(run) == Verification.Verdict.FAILED:
        return alert, deliveries
    mark = f":batch-{batch.pk}"
    earlier = Delivery.objects.filter(
        ~Q(channel__kind=Channel.Kind.WEBHOOK),
        notice__topic=alert.topic,
        notice__happened_at__gte=run.created_at,
        notice__key__endswith=mark,
        status__in=(Delivery.Status.PENDING, Delivery.Status.SENT),
    )
    told = set(earlier.values_list("channel", "user"))
    url = f"{settings.PORTAL_URL}/batches/{batch.pk}/"
    fact = {"Batch": f"{url} has its other plans. Mail and chat say this of only the first."}
    return (
        replace(alert, key=alert.key + mark, facts=alert.facts | fact),
        [each for each in deliveries if (each.channel_id, each.user_id) not in told],
    )
