"""Retries, and what each answer leads to."""

import socket
import ssl
from datetime import timedelta

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from django.utils import timezone
from django.utils.http import http_date

from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Conflict
from apps.notifications.channels import channel_update
from apps.notifications.deliveries import channel_send_test, user_send_test
from apps.notifications.loops import outbox_fill
from apps.notifications.models import Delivery
from apps.notifications.sending import BACK_OFF, CLAIM
from tests.support.net import free_port
from tests.support.notifying import deliver, routed
from tests.support.receivers import URL_SECRET, mail_server
from tests.support.runs import waiting


@pytest.mark.parametrize(
    ("kind", "answer", "status"),
    [
        ("slack", 400, "failed"),
        ("slack", 404, "failed"),
        ("slack", 302, "failed"),
        ("slack", 429, "pending"),
        ("slack", 500, "pending"),
        ("teams", 401, "failed"),
        ("teams", 502, "pending"),
        ("webhook", 404, "pending"),
    ],
)
def test_only_what_may_pass_is_retried(cast, stack, endpoint, kind, answer, status):
    routed(endpoint, kind)
    endpoint.answer(answer, f"No page at {endpoint.url}", {"Location": endpoint.url})
    waiting(cast, stack)
    deliver()
    deliver()
    delivery = Delivery.objects.get()
    assert (delivery.status, len(endpoint.posts)) == (status, 1)
    assert f"answered {answer}" in delivery.error
    assert URL_SECRET not in delivery.error


def test_retries_back_off_keep_their_id_and_end(cast, stack, endpoint, time_machine):
    routed(endpoint)
    endpoint.answers = [(503, "", {"Retry-After": "soon"})] * 20
    waiting(cast, stack)
    deliver()
    for wait in BACK_OFF:
        delivery = Delivery.objects.get()
        assert delivery.due_at - delivery.attempted_at >= wait
        time_machine.move_to(delivery.due_at)
        deliver()
    assert (Delivery.objects.get().status, len(endpoint.posts)) == ("failed", len(BACK_OFF) + 1)
    assert len({post.headers["webhook-id"] for post in endpoint.posts}) == 1
    assert len({post.headers["webhook-timestamp"] for post in endpoint.posts}) == len(BACK_OFF) + 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_rests_the_whole_channel(cast, stack, endpoint, time_machine, as_date):
    channel = routed(endpoint, "slack")
    later = http_date(timezone.now().timestamp() + 3600) if as_date else "3600"
    endpoint.answer(429, "rate_limited", {"Retry-After": later})
    waiting(cast, stack)
    waiting(cast, stack)
    deliver()
    time_machine.shift(timedelta(minutes=50))
    deliver()
    assert len(endpoint.posts) == 1
    with pytest.raises(Conflict, match="asked for no messages until"):
        channel_send_test(actor=SERVER_SHELL, channel=channel)
    time_machine.shift(timedelta(minutes=11))
    deliver()
    assert [each.status for each in Delivery.objects.all()] == ["sent", "sent"]


def test_a_channel_that_is_gone_is_switched_off(cast, stack, endpoint):
    routed(endpoint, "slack")
    endpoint.answer(410, "channel_is_archived")
    for _ in range(2):
        waiting(cast, stack)
        deliver()
    assert "The Slack channel is archived" in Delivery.objects.get().error
    change = Event.objects.get(action="channel.changed")
    assert change.details == {"enabled": {"before": True, "after": False}}


def test_a_new_url_gets_the_pending_messages_at_once(cast, stack, endpoint):
    channel = routed(endpoint)
    nowhere = f"http://127.0.0.1:{free_port()}/{URL_SECRET}"
    channel_update(actor=SERVER_SHELL, channel=channel, url=nowhere)
    waiting(cast, stack)
    deliver()
    assert Delivery.objects.get().error == "127.0.0.1 could not be reached."
    channel_update(actor=SERVER_SHELL, channel=channel, url=endpoint.url)
    deliver()
    assert Delivery.objects.values_list("status", "error").get() == ("sent", "")


def test_another_senders_delivery_is_left_alone_until_its_claim_ends(
    cast, stack, endpoint, time_machine
):
    routed(endpoint)
    waiting(cast, stack)
    outbox_fill()
    Delivery.objects.update(attempts=1, claimed_until=timezone.now() + CLAIM)
    deliver()
    assert endpoint.posts == []
    time_machine.shift(CLAIM)
    deliver()
    assert len(endpoint.posts) == 1


def test_a_test_is_tried_once(cast, endpoint):
    endpoint.answer(503)
    channel_send_test(actor=SERVER_SHELL, channel=routed(endpoint))
    deliver()
    assert Delivery.objects.get().status == "failed"


def test_mail_is_retried_unless_the_server_refuses_it_for_good(cast, stack, mailbox):
    mailbox.refusals = ["550 No such user", "451 Later"]
    waiting(cast, stack)
    deliver()
    statuses = Delivery.objects.order_by("pk").values_list("status", flat=True)
    assert list(statuses) == ["failed", "pending", "sent"]


def mail_error(cast):
    delivery = user_send_test(actor=cast.viewer.actor)
    deliver()
    delivery.refresh_from_db()
    return delivery.error


def test_a_silent_mail_server_is_given_up_on(cast, settings):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.EMAIL_URL = f"smtp://127.0.0.1:{silent.getsockname()[1]}/?timeout=1"
        assert "did not answer" in mail_error(cast)


@pytest.mark.parametrize("url", ["127.0.0.1:25", "smtp://me:made-up/word@127.0.0.1", "file:///tmp"])
def test_a_bad_mail_url_is_named_but_not_quoted(cast, settings, url):
    settings.EMAIL_URL = url
    error = mail_error(cast)
    assert error.startswith("IACPORTAL_EMAIL_URL must look like")
    assert "made-up" not in error


@pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")
def test_mail_goes_over_verified_tls_with_a_password(cast, settings, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"p@ss", handled=False)

    with mail_server(tls_context=context, authenticator=check, auth_required=True) as mailbox:
        settings.EMAIL_URL = f"submission://me:wrong@127.0.0.1:{mailbox.port}"
        assert "certificate is not trusted" in mail_error(cast)
        settings.CA_BUNDLE = tmp_path / "ca.pem"
        authority.cert_pem.write_to_path(settings.CA_BUNDLE)
        assert "535 to the name and password" in mail_error(cast)
        settings.EMAIL_URL = f"submission://me:p%40ss@127.0.0.1:{mailbox.port}"
        assert mail_error(cast) == ""
    assert mailbox.recipients == ["viewer@example.com"]
