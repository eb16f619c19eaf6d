"""The delivery log, and messages that people ask for: tests and repeats."""

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import User
from apps.accounts.permissions import require_portal_admin, require_unscoped
from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, NotFound
from apps.notifications import mail
from apps.notifications.channels import channel_get
from apps.notifications.models import TEST, Channel, Delivery, Notice
from apps.notifications.outdated import why_outdated
from apps.notifications.wording import trial_message

_FILTERS = {
    "channel": "channel__name",
    "user": "user__username__iexact",
    "event": "notice__topic",
    "stack": "notice__stack__slug",
    "status": "status",
}


def deliveries_matching(**filters: str | None) -> QuerySet[Delivery]:
    chosen = {_FILTERS[name]: value for name, value in filters.items() if value}
    return Delivery.objects.filter(**chosen).select_related("notice", "channel", "user")


def delivery_get(delivery_id: int) -> Delivery:
    if (delivery := deliveries_matching().filter(pk=delivery_id).first()) is None:
        raise NotFound(f"There is no delivery {delivery_id}.")
    return delivery


def why_not_sendable(channel: Channel) -> str:
    if not channel.enabled:
        return "The channel is switched off. Switch it on first."
    if channel.is_resting:
        until = timezone.localtime(channel.rests_until)
        return f"{channel.destination} has asked for no messages until {until:%H:%M %Z}."
    if channel.kind == Channel.Kind.EMAIL and not mail.is_configured():
        return mail.NOT_CONFIGURED
    return ""


def why_not_mailable(user: User) -> str:
    if not mail.is_configured():
        return mail.NOT_CONFIGURED
    return "" if user.email else "Your account has no e-mail address. An administrator can add one."


@transaction.atomic
def channel_send_test(*, actor: Actor, channel: Channel) -> Delivery:
    """It goes through the outbox, so it tries the very path that real messages take."""
    require_portal_admin(actor)
    channel = channel_get(channel.pk, lock=True)
    if why := why_not_sendable(channel):
        raise Conflict(why)
    delivery = Delivery.objects.create(notice=_test_notice(actor), channel=channel)
    event_record(actor=actor, action="channel.tested", subject=channel.name)
    return delivery


@transaction.atomic
def user_send_test(*, actor: Actor) -> Delivery:
    """To the actor's own address. While one waits, no other is added."""
    require_unscoped(actor)
    assert actor.user_id is not None
    user = User.objects.select_for_update(no_key=True).get(pk=actor.user_id)
    if why := why_not_mailable(user):
        raise Conflict(why)
    waiting = Delivery.objects.filter(user=user, notice__topic=TEST, status=Delivery.Status.PENDING)
    return waiting.first() or Delivery.objects.create(notice=_test_notice(actor), user=user)


@transaction.atomic
def delivery_send_again(*, actor: Actor, delivery: Delivery) -> Delivery:
    """A pending one is tried now. Any other stays in the log, and gets a successor."""
    require_portal_admin(actor)
    notice, channel, user = delivery.notice, delivery.channel, delivery.user
    if channel and (why := why_not_sendable(channel_get(channel.pk, lock=True))):
        raise Conflict(why)
    if why := why_outdated(notice):
        raise Conflict(f"This message is out of date. {why}")
    pending = notice.deliveries.filter(channel=channel, user=user, status=Delivery.Status.PENDING)
    pending.update(due_at=timezone.now())
    again = pending.first() or notice.deliveries.create(channel=channel, user=user)
    details = {"to": str(channel or user), "event": notice.topic}
    event_record(actor=actor, action="notification.resent", subject=str(delivery), details=details)
    return again


def _test_notice(actor: Actor) -> Notice:
    content = msgspec.to_builtins(trial_message(asked_by=actor.name))
    return Notice.objects.create(topic=TEST, content=content)
