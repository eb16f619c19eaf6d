from apps.notifications.loops import outbox_fill
from apps.notifications.models import Delivery
from apps.pipelines.scheduler.batches import batches_advance
from apps.rollouts.applying import batch_start
from apps.rollouts.planning import batch_plan_again
from tests.support.batches import approved_batch, break_off, plans_finish, succeed, take
from tests.support.fleets import make_stacks
from tests.support.notifying import routed


def test_chat_hears_routine_news_once_for_a_batch_and_every_failure(cast, repository, endpoint):
    chat, hook = routed(endpoint, "slack", "chat"), routed(endpoint)
    batch = approved_batch(cast, make_stacks(cast.prod, repository, "a b c d"))
    batch_start(actor=cast.requester.actor, batch=batch, keep_going=True)
    batches_advance()
    for slug, end in zip("abcd", [succeed, break_off] * 2, strict=True):
        end(take(slug))
    outbox_fill()
    batch_plan_again(actor=cast.requester.actor, batch=batch)
    plans_finish()
    outbox_fill()

    told = Delivery.objects.filter(channel=chat).order_by("pk")
    assert [each.notice.message.title.split(" in ")[0] for each in told] == [
        *("Approval needed: a", "Approved: d", "Applied: a"),
        *("Apply failed: b", "Apply failed: d", "Approval needed: b"),
    ]
    assert Delivery.objects.filter(channel=hook).count() == 14
