"""Who hears of a comment or a request for a review, and that its text stays text."""

import json

import pytest

from apps.accounts.models import GlobalGrant
from apps.approvals.services import run_approve
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Conflict
from apps.discussions.comments import comment_add, comment_remove
from apps.discussions.reviews import review_request
from apps.notifications.deliveries import delivery_send_again
from apps.notifications.loops import outbox_fill
from apps.notifications.models import Delivery
from apps.stacks.services.variables import variable_set
from tests.support.notifying import deliver, facts_of, routed
from tests.support.runs import waiting


def test_a_comment_reaches_those_who_took_part_in_the_change(cast, stack, mailbox):
    def told(author, run):
        comment_add(actor=author.actor, run=run, text="Why?")
        deliver()
        return mailbox.take().get("New comment", [])

    first = waiting(cast, stack)
    assert told(cast.requester, first) == []
    assert told(cast.viewer, first) == ["requester"]
    run_approve(actor=cast.approver1.actor, run=first, digest=first.digest)
    second = waiting(cast, stack)
    assert told(cast.admin, second) == ["approver1", "requester", "viewer"]
    GlobalGrant.objects.filter(user=cast.viewer).delete()
    assert told(cast.requester, first) == ["admin", "approver1"]


@pytest.mark.parametrize(
    ("secret", "told"),
    [
        ("winter-2031", {"A comment held a secret": ["admin"]}),
        ("production", {"New comment": ["requester"]}),
    ],
)
def test_administrators_hear_of_a_withheld_comment(cast, stack, mailbox, secret, told):
    variable_set(actor=SERVER_SHELL, stack=stack, name="password", value=secret, secret=True)
    run = waiting(cast, stack)
    deliver()
    mailbox.take()
    comment_add(actor=cast.viewer.actor, run=run, text=f"Is it {secret}?")
    deliver()
    assert mailbox.take() == told


def test_those_asked_for_a_review_are_told_once(cast, stack, mailbox):
    run = waiting(cast, stack)
    for names in (["approver1"], ["approver1", "admin"]):
        review_request(actor=cast.requester.actor, run=run, approvers=names)
    deliver()
    assert mailbox.take()["Review requested"] == ["admin", "approver1"]


@pytest.mark.parametrize("kind", ["slack", "teams"])
def test_a_comment_mentions_nobody_in_chat(cast, stack, endpoint, kind):
    routed(endpoint, kind, events=["comment"])
    text = "Look <!channel> @here <at>ada</at> [this](https://example.com)"
    comment_add(actor=cast.viewer.actor, run=waiting(cast, stack), text=text)
    deliver()
    [sent] = (json.dumps(post.json) for post in endpoint.posts)
    assert "Look" in sent
    assert not any(each in sent for each in ("<!channel", "@here", "<at>", "://example.com"))


def test_a_comment_forges_no_fact_and_travels_no_further_once_removed(cast, stack, endpoint):
    routed(endpoint, events=["comment"])
    run, actor = waiting(cast, stack), cast.viewer.actor
    kept = comment_add(actor=actor, run=run, text="Hi\nFrom: admin", address="terraform_data.one")
    comment_remove(actor=actor, run=run, comment_id=comment_add(actor=actor, run=run, text="X").pk)
    deliver()
    [post] = endpoint.posts
    facts = [facts_of(post)[name] for name in ("From", "About", "Comment")]
    assert facts == ["viewer", "terraform_data.one", "Hi From: admin"]
    assert post.json["data"]["url"].endswith(f"/runs/{run.pk}/#comment-{kept.pk}")
    again = delivery_send_again(actor=cast.admin.actor, delivery=Delivery.objects.get())
    comment_remove(actor=actor, run=run, comment_id=kept.pk)
    with pytest.raises(Conflict, match="removed or masked"):
        delivery_send_again(actor=cast.admin.actor, delivery=again)


def test_a_comment_that_is_removed_just_before_its_first_attempt_is_not_sent(cast, stack, endpoint):
    routed(endpoint, events=["comment"])
    run, actor = waiting(cast, stack), cast.viewer.actor
    comment = comment_add(actor=actor, run=run, text="A password, pasted by mistake")
    outbox_fill()
    comment_remove(actor=actor, run=run, comment_id=comment.pk)
    deliver()
    assert (endpoint.posts, Delivery.objects.get().status) == ([], Delivery.Status.SKIPPED)
