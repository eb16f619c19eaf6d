"""Emptying the outbox, one lane at a time. A lane is a channel's ID, or None for personal mail."""

import logging
import random
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Role, User
from apps.notifications import mail, posting
from apps.notifications.channels import channel_retire
from apps.notifications.failures import Gone, Refused, Undelivered
from apps.notifications.models import TEST, Channel, Delivery, Notice, Topic
from apps.notifications.outdated import why_outdated
from apps.stacks.permissions import Access

logger = logging.getLogger(__name__)

Lane = int | None

BACK_OFF = (
    timedelta(seconds=10),
    *(timedelta(minutes=minutes) for minutes in (1, 5, 30)),
    *(timedelta(hours=hours) for hours in (2, 6, 15)),
)
# If the sender dies, its delivery is taken up again after this.
CLAIM = timedelta(minutes=5)
_AT_ONCE = timedelta(minutes=1)


def lanes_due() -> set[Lane]:
    return set(_due().order_by().values_list("channel", flat=True).distinct())


def lane_empty(lane: Lane) -> None:
    while delivery := _claim_next(lane):
        try:
            if _must_still_hold(delivery) and (why := why_outdated(delivery.notice)):
                _settle(delivery, status=Delivery.Status.SKIPPED, due_at=None, error=why)
                continue
            _send(delivery)
        except Undelivered as failure:
            _failure_record(delivery, failure)
        except DatabaseError:
            raise
        except Exception as error:
            # Only its kind, since its text may hold the URL.
            detail = f"The portal could not send it ({type(error).__name__})."
            logger.error("%s: %s", delivery, detail)
            _failure_record(delivery, Undelivered(detail))
        else:
            _settle(delivery, status=Delivery.Status.SENT, due_at=None, error="")


def _due() -> QuerySet[Delivery]:
    now = timezone.now()
    return Delivery.objects.filter(
        Q(claimed_until=None) | Q(claimed_until__lte=now),
        Q(channel__rests_until=None) | Q(channel__rests_until__lte=now),
        due_at__lte=now,
    )


def _claim_next(lane: Lane) -> Delivery | None:
    waiting = _due().filter(channel=lane).select_related("notice__stack", "channel", "user")
    delivery = waiting.order_by("due_at", "pk").first()
    if delivery is None:
        return None
    now = timezone.now()
    unchanged = Delivery.objects.filter(
        pk=delivery.pk, attempts=delivery.attempts, status=Delivery.Status.PENDING
    )
    if not unchanged.update(
        attempts=F("attempts") + 1, attempted_at=now, claimed_until=now + CLAIM
    ):
        return None  # Another scheduler is emptying this lane.
    delivery.attempts += 1
    return delivery


def _must_still_hold(delivery: Delivery) -> bool:
    """What goes out at once is news, even if people were quicker. But a quote may hold a secret."""
    notice = delivery.notice
    is_late = delivery.attempts > 1 or timezone.now() - notice.happened_at > _AT_ONCE
    return is_late or notice.topic == Topic.COMMENT


def _send(delivery: Delivery) -> None:
    channel = delivery.channel
    if channel is None:
        assert delivery.user is not None
        _require_reader(delivery.user, delivery.notice)
        mail.send(delivery, delivery.user.email)
    elif not channel.enabled:
        raise Refused("The channel is switched off.")
    elif channel.kind == Channel.Kind.EMAIL:
        mail.send(delivery, channel.address)
    else:
        posting.post(channel, delivery.notice)


def _require_reader(user: User, notice: Notice) -> None:
    """Asked at each attempt, since a retry may come hours later."""
    if not user.email:
        raise Refused(f"{user} has no e-mail address.")
    if notice.stack and not Access(user.actor).can(Role.VIEWER, notice.stack):
        raise Refused(f"{user} may no longer see this stack.")
    if user.opt_outs.filter(topic=notice.topic).exists():
        raise Refused(f"{user} has switched these messages off.")


def _failure_record(delivery: Delivery, failure: Undelivered) -> None:
    now, channel = timezone.now(), delivery.channel
    if channel and isinstance(failure, Gone):
        channel_retire(channel)
    if channel and failure.retry_after:
        Channel.objects.filter(pk=channel.pk).update(rests_until=now + failure.retry_after)
    # Someone is watching a test, and wants its answer now.
    is_final = isinstance(failure, Refused) or delivery.notice.topic == TEST
    if is_final or delivery.attempts > len(BACK_OFF):
        _settle(delivery, status=Delivery.Status.FAILED, due_at=None, error=str(failure))
    else:
        wait = BACK_OFF[delivery.attempts - 1] * random.uniform(1, 1.2)
        _settle(delivery, due_at=now + max(wait, failure.retry_after), error=str(failure))


def _settle(delivery: Delivery, **fields: object) -> None:
    still_ours = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts)
    still_ours.update(claimed_until=None, **fields)
