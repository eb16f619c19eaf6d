import csv
import io
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Role
from apps.accounts.services import sign_in_failure_record, sign_in_record
from apps.accounts.tokens import token_create
from apps.approvals.services import run_approve
from apps.audit.checkpoints import checkpoint_read
from apps.audit.models import Event
from apps.audit.services import chain_first_break, event_record
from apps.console.audit import search, words
from apps.core.actor import PORTAL
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Forbidden
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create, stack_update
from apps.stacks.services.variables import variable_set
from iacportal import signed
from tests.support.runs import applying, as_user, read, waiting

CANARY = "made-up-canary-71c2"


def api_of(user):
    token = token_create(actor=SHELL, user=user, name="test")
    return Client(headers={"Authorization": f"Bearer {token}"})


def events(api, **query):
    return api.get("/api/v1/audit", {"per_page": 500, **query}).json()["events"]


def rows(user, **query):
    text = b"".join(as_user(user).get("/audit/events.csv", query)).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def note(count, **fields):
    return [event_record(actor=PORTAL, action="noted", subject="x", **fields) for _ in range(count)]


@pytest.fixture
def member(cast, stack):
    scoped_grant_create(actor=SHELL, role=Role.VIEWER, scope=stack, user=cast.outsider)
    return cast.outsider


def test_events_read_as_sentences_with_before_and_after(cast, stack):
    stack_update(actor=cast.admin.actor, stack=stack, branch="next", description="<b>{0}</b>")
    run = applying(cast, stack).run
    page = read(cast.viewer, "/audit/")
    assert "admin changed the settings of web" in page
    assert "branch main next" in page
    assert "<b>{0}</b>" in page
    assert f"approver2 approved run {run.pk}" in page
    assert set(Event.objects.values_list("action", flat=True)) <= set(words.PHRASES)


def test_people_see_their_stacks_and_their_own_events(cast, stack, member):
    hidden = stack_create(
        actor=SHELL, slug="web-two", environment=cast.prod, repository=stack.repository
    )
    event_record(actor=member.actor, action="noted", subject="once theirs", stack=hidden.slug)
    for user in (member, cast.admin):
        sign_in_record(user=user, method="password")
    api = api_of(member)
    expected = [("user.signed_in", ""), ("role.granted", "web"), ("stack.created", "web")]
    assert [(each["action"], each["stack"]) for each in events(api)] == expected
    assert [(each["Action"], each["Stack"]) for each in rows(member)] == expected
    assert "web-two" not in read(member, "/audit/")
    assert events(api, stack="web-two") == events(api, person="admin") == []
    assert len(events(api_of(cast.viewer))) == Event.objects.count()


def test_filters_narrow_the_log(cast, stack):
    run = waiting(cast, stack)
    with pytest.raises(Forbidden):
        run_approve(actor=cast.requester.actor, run=run, digest=run.digest)
    run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)
    sign_in_failure_record(username="approver1")
    api = api_of(cast.viewer)

    def actions(**query):
        return [each["action"] for each in events(api, **query)]

    assert actions(person="approver1") == ["user.sign_in_failed", "approval.given"]
    assert actions(action="approval") == ["approval.given", "approval.refused"]
    assert actions(action="refusals") == ["user.sign_in_failed", "approval.refused"]
    assert actions(action="stack.created", stack="web") == ["stack.created"]
    assert actions(run=run.pk, person="requester") == ["approval.refused", "run.requested"]


def test_days_are_those_of_the_portals_time_zone(cast, settings):
    settings.TIME_ZONE = "Asia/Kathmandu"  # Its midnight is at 18:15 UTC.
    noted = note(4)
    for event, (day, minute) in zip(noted, [(1, 14), (1, 15), (2, 14), (2, 15)], strict=True):
        moment = datetime(2020, 3, day, 18, minute, tzinfo=UTC)
        Event.objects.filter(pk=event.pk).update(time=moment)
    found = rows(cast.viewer, since="2020-03-02", until="2020-03-02")
    assert [each["Time"] for each in found] == [
        "2020-03-02T23:59:00+05:45",
        "2020-03-02T00:00:00+05:45",
    ]


def test_paging_and_the_csv_miss_and_repeat_nothing(member, monkeypatch):
    monkeypatch.setattr(search, "_EXPORT_BATCH", 7)
    for _ in range(30):
        note(1, stack="web")
        sign_in_record(user=member, method="password")
    api, query, paged = api_of(member), {"per_page": 31}, []
    for _ in range(2):
        reply = api.get("/api/v1/audit", query).json()
        paged += [each["sequence"] for each in reply["events"]]
        query["before"] = reply["next_before"]
        note(1)
    assert (len(set(paged)), query["before"]) == (62, None)
    assert [int(each["Event"]) for each in rows(member)] == paged == sorted(paged, reverse=True)
    assert f"?before={paged[49]}" in as_user(member).get("/audit/").text


@pytest.mark.parametrize(("subject", "slug"), [("web", "web"), ("prod/common", "")])
def test_the_values_in_old_events_stay_stored_and_are_shown_to_nobody(cast, stack, subject, slug):
    side = {"kind": "env", "phase": "both", "secret": False, "hcl": False}
    before, after = side | {"value": f"old {CANARY}"}, side | {"value": f"new {CANARY}"}
    for action, details in (
        ("variable.set", {"name": "DB_PASS", "before": None, "after": before}),
        ("variable.set", {"name": "DB_PASS", "before": before, "after": after}),
        ("variable.deleted", {"name": "DB_PASS", "before": after}),
    ):
        event_record(actor=SHELL, action=action, subject=subject, stack=slug, details=details)
    for user in (cast.viewer, cast.admin):
        for shown in (read(user, "/audit/"), str(rows(user)), str(events(api_of(user)))):
            assert "DB_PASS" in shown
            assert "(a new value, not shown)" in shown
            assert CANARY not in shown
    assert Event.objects.filter(details_json__contains=CANARY).count() == 3
    assert chain_first_break() is None


@pytest.mark.parametrize(
    "query",
    [
        {"since": "soon"},
        {"until": "9999-12-31"},
        {"since": "2020-02-02", "until": "2020-02-01"},
        {"run": "9" * 30},
        {"before": "x"},
        {"person": "a\0b"},
    ],
    ids=str,
)
def test_a_bad_filter_is_refused(cast, query):
    client = as_user(cast.viewer)
    assert "These filters cannot be used" in client.get("/audit/", query).text
    assert client.get("/audit/events.csv", query).status_code == 422
    assert api_of(cast.viewer).get("/api/v1/audit", query).status_code == 422


def test_a_damaged_event_does_not_break_the_page(cast, stack):
    variable_set(actor=SHELL, stack=stack, name="a", value="b", secret=True)
    Event.objects.filter(action="variable.set").update(details_json='"secret":true')
    assert "The details are damaged" in read(cast.viewer, "/audit/")


def test_a_downloaded_checkpoint_verifies_with_the_downloaded_key(cast):
    client, api = as_user(cast.viewer), api_of(cast.viewer)
    pem = as_user(cast.outsider).get("/audit/key/").text
    assert api.get("/api/v1/signing-key").json()["pem"] == pem
    for reply in (client.get("/audit/checkpoint/"), api.get("/api/v1/audit/checkpoint")):
        checkpoint = checkpoint_read(reply.content, signed.parse_public_key(pem))
        assert checkpoint.hashes[checkpoint.events] == Event.objects.last().hash
    assert as_user(cast.outsider).get("/audit/checkpoint/").status_code == 403


def test_query_counts_do_not_grow_with_the_log(cast, stack, member):
    client, api = as_user(member), api_of(member)

    def count_after_adding(names):
        for name in names:
            each = stack_create(
                actor=SHELL, slug=name, environment=cast.prod, repository=stack.repository
            )
            scoped_grant_create(actor=SHELL, role=Role.VIEWER, scope=each, user=member)
            variable_set(actor=SHELL, stack=each, name=name, value="x")
        with CaptureQueriesContext(connection) as queries:
            assert client.get("/audit/").status_code == 200
            assert b"".join(client.get("/audit/events.csv"))
            assert events(api)
        return len(queries)

    events(api)  # A token's first use is recorded.
    assert count_after_adding("a") == count_after_adding("bcdefghijklmnopqrst")


def test_an_upstream_that_the_viewer_may_not_see_is_not_named(cast, stack):
    hidden = stack_create(
        actor=SHELL, slug="vault", environment=cast.dev, repository=stack.repository
    )
    dependency_add(actor=SHELL, stack=stack, upstream=hidden)
    scoped_grant_create(actor=SHELL, role=Role.VIEWER, scope=stack, user=cast.outsider)
    page = "/audit/?action=dependency.added"
    assert "vault" in read(cast.viewer, page)
    assert "a stack that you cannot see" in read(cast.outsider, page)
    assert "vault" not in read(cast.outsider, page)
