"""What a channel hears once it works again."""

from datetime import timedelta

import pytest

from apps.approvals.services import run_reject
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Conflict
from apps.notifications.channels import channel_update
from apps.notifications.deliveries import delivery_send_again
from apps.notifications.loops import outbox_fill
from apps.notifications.models import Delivery
from apps.states.locks import lock_acquire, lock_release
from tests.support.notifying import deliver, heard, routed
from tests.support.runs import applying, read, waiting


def test_a_mended_channel_asks_only_for_approvals_still_needed(cast, stack, endpoint):
    channel = routed(endpoint)
    endpoint.answers = [(503, "", {})] * 3
    ended = waiting(cast, stack)
    run_reject(actor=cast.approver1.actor, run=ended, reason="No")
    still = waiting(cast, stack)
    deliver()
    endpoint.posts.clear()

    channel_update(actor=SERVER_SHELL, channel=channel, url=endpoint.url)
    deliver()
    told = [(post.json["type"], post.json["data"]["run"]["id"]) for post in endpoint.posts]
    assert told == [("decided", ended.pk), ("approval_needed", still.pk)]
    log = read(cast.admin, "/admin/notifications/deliveries/")
    assert "Skipped" in log
    assert f"Run {ended.pk} no longer waits for approval." in log
    with pytest.raises(Conflict, match="out of date"):
        delivery_send_again(actor=SERVER_SHELL, delivery=Delivery.objects.get(status="skipped"))


def test_a_first_attempt_that_comes_late_is_skipped_too(cast, stack, endpoint, time_machine):
    routed(endpoint, events=["approval_needed", "lock_held"])
    outbox_fill()
    job = applying(cast, stack)
    lock_acquire(job=job, lock_id="held")
    time_machine.shift(timedelta(minutes=31))
    outbox_fill()
    lock_release(job=job, lock_id="held")
    time_machine.shift(timedelta(minutes=2))
    deliver()
    assert heard(endpoint) == []
    assert [each.status for each in Delivery.objects.all()] == ["skipped", "skipped"]
