import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import Role
from apps.accounts.services import team_save
from apps.accounts.tokens import token_create
from apps.core.actor import SERVER_SHELL
from apps.drift.models import Incident
from apps.drift.selectors import own_schedule
from apps.drift.services import incident_assign, incident_keep
from apps.runs.models import Run
from apps.stacks.models import ScopedGrant
from apps.stacks.services.stacks import stack_create
from tests.support.incidents import changed, checked, checking, deleted
from tests.support.runs import MARKUP, as_user, fail, planned, read, words

RESIZED = changed("aws_autoscaling_group.web", {"size": 2}, {"size": 5})
GONE = deleted("aws_sqs_queue.jobs", {"name": "jobs"})


@pytest.fixture
def add_stack(cast, repository):
    def add(slug, **fields):
        fields.setdefault("environment", cast.prod)
        return stack_create(actor=SERVER_SHELL, slug=slug, repository=repository, **fields)

    return add


@pytest.fixture
def incident(cast, stack):
    checked(cast, stack, RESIZED)
    return stack.incidents.get()


@pytest.fixture
def api(cast, client):
    token = token_create(actor=SERVER_SHELL, user=cast.admin, name="test")
    headers = {"Authorization": f"Bearer {token}"}

    def call(method, path, /, status=200, **body):
        send = getattr(client, method)
        reply = send(f"/api/v1{path}", body, content_type="application/json", headers=headers)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content else None

    return call


def page_of(incident):
    return f"/drift/incidents/{incident.pk}/"


def triage(user, incident, status=200, **fields):
    return words(as_user(user).post(page_of(incident), fields, follow=True), status)


def test_every_stack_is_counted_once_and_a_failed_check_is_named(cast, stack, add_stack, api):
    checked(cast, add_stack("calm"))
    checked(cast, add_stack("edited"), RESIZED)
    checked(cast, add_stack("merged"), unapplied=[planned("aws_vpc.new", "create", after={})])
    checked(cast, broken := add_stack("broken"))
    fail(checking(cast, broken), "The credentials have expired.")

    page = read(cast.viewer, "/drift/")
    for word in ("In sync", "Drifted", "Merged, not applied", "Check failed", "Not checked"):
        assert f"{word} 1 stack " in page
    assert "drift may go unseen: broken" in page
    assert {each["slug"]: each["drift"] for each in api("get", "/stacks")} == {
        "broken": "check_failed",
        "calm": "in_sync",
        "edited": "drifted",
        "merged": "unapplied",
        "web": "unknown",
    }
    assert api("get", "/stacks/edited")["drift"] == "drifted"
    listed = as_user(cast.viewer).get("/stacks/?drift=check_failed").text
    assert re.findall(r'class="row-title" href="/stacks/([^/]+)/"', listed) == ["broken"]
    assert "The credentials have expired." in read(cast.viewer, "/stacks/broken/drift/")
    assert "In sync" not in read(cast.viewer, "/stacks/broken/")
    assert "1 open incident" in read(cast.viewer, "/stacks/edited/")


def test_the_page_and_the_api_filter_incidents_alike(cast, stack, add_stack, api):
    team = team_save(actor=SERVER_SHELL, name="Data", members=[cast.admin])
    stacks = [add_stack(slug, owner_team=team) for slug in ("db", "cache")]
    for each in (stack, *stacks, add_stack("api", environment=cast.dev), old := add_stack("old")):
        checked(cast, each, GONE)
    checked(cast, old)
    actor = cast.requester.actor
    incident_assign(actor=actor, incident=stack.incidents.get(), user=cast.admin)
    incident_assign(actor=actor, incident=stacks[1].incidents.get(), user=cast.viewer)
    incident_keep(actor=actor, incident=stack.incidents.get(), note="Unused")

    client = as_user(cast.admin)
    for query, slugs in {
        "": ["web", "db", "cache", "api"],
        "environment=dev": ["api"],
        "environment=nowhere": [],
        "team=Data": ["db", "cache"],
        "owner=viewer": ["cache"],
        "mine=true": ["web", "db"],
        "triage=keep": ["web"],
        "triage=none&environment=prod": ["db", "cache"],
        "state=closed": ["old"],
    }.items():
        page = client.get(f"/drift/?{query}").text
        assert re.findall(r'class="quiet" href="/stacks/([^/]+)/', page) == slugs, query
        assert [each["stack"] for each in api("get", f"/incidents?{query}")["incidents"]] == slugs
    first, last = (api("get", f"/incidents?per_page=3&page={page}") for page in (1, 2))
    assert (first["total"], first["next_page"], last["next_page"]) == (4, 2, None)
    assert [each["stack"] for each in last["incidents"]] == ["api"]
    assert "NUL" in api("get", "/incidents?team=%00", 422)["detail"]


def test_lists_take_as_many_queries_for_many_incidents_as_for_one(cast, stack, add_stack, api):
    client = as_user(cast.admin)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            for path in ("/drift/", "/stacks/web/drift/", "/stacks/?drift=drifted"):
                assert client.get(path).status_code == 200
            api("get", "/stacks")
            api("get", "/incidents")
        return len(captured)

    checked(cast, stack, GONE)
    queries()  # A token's first use is recorded.
    for_one = queries()
    for number in range(3):
        team = team_save(actor=SERVER_SHELL, name=f"Team {number}", members=[])
        checked(cast, other := add_stack(f"stack-{number}", owner_team=team), GONE, RESIZED)
        incident_assign(actor=cast.admin.actor, incident=other.incidents.last(), user=cast.viewer)
        fail(checking(cast, add_stack(f"broken-{number}")))
        checked(cast, stack, GONE, RESIZED)
    assert queries() == for_one


def test_the_fleet_neither_names_nor_counts_a_hidden_stack(cast, stack, add_stack):
    team = team_save(actor=SERVER_SHELL, name="payroll", members=[])
    hidden = add_stack("payroll", owner_team=team)
    checked(cast, hidden, deleted("aws_s3_bucket.payroll", {"bucket": "payroll"}))
    fail(checking(cast, hidden))
    ScopedGrant.objects.create(user=cast.outsider, role=Role.VIEWER, stack=stack)
    page = read(cast.outsider, "/drift/")
    assert "payroll" not in page
    assert "Check failed 0 stacks Not checked 1 stack" in page


def test_keeping_shows_the_code_and_offers_a_refresh_only_plan(cast, incident):
    assert "size 2 → 5" in read(cast.viewer, page_of(incident))
    assert "Drifted 1 resource was changed" in read(cast.viewer, f"/runs/{incident.run_id}/")
    page = triage(cast.requester, incident, triage="keep", note=MARKUP)
    assert "size = 5" in page
    assert MARKUP in page
    reply = as_user(cast.requester).post(f"{page_of(incident)}refresh/")
    assert reply.url == f"/runs/{Run.objects.get(mode=Run.Mode.REFRESH_ONLY).pk}/"


def test_an_ignore_rule_needs_an_expiry_and_can_be_ended(cast, stack, incident):
    fields = {"triage": "managed_elsewhere", "path": "size", "note": "The autoscaler sets it"}
    page = triage(cast.requester, incident, 422, **fields)
    assert "An ignore rule must expire" in page
    assert fields["note"] in page
    assert not incident.notes.exists()

    day = timezone.localdate() + timedelta(days=3)
    page = triage(cast.requester, incident, **fields, expires_at=day)
    assert "ignore_changes = [size]" in page
    assert f"Until {day.day} {day:%b %Y}" in page
    assert "This incident is closed" in page
    assert fields["note"] in read(cast.viewer, "/stacks/web/drift/")
    end = f"/drift/ignore-rules/{stack.ignore_rules.get().pk}/end/"
    assert fields["note"] not in words(as_user(cast.requester).post(end, follow=True))


def test_a_note_outlives_an_incident_that_closed_meanwhile(cast, stack, incident):
    checked(cast, stack)
    page = triage(cast.requester, incident, 422, triage="revert", note="Half a thought")
    assert "nothing left to decide" in page
    assert "Half a thought" in page


def test_an_incident_is_assigned_and_triaged_through_the_api(cast, incident, api):
    path = f"/incidents/{incident.pk}"
    assert api("put", f"{path}/owner", owner="viewer")["owner"] == "viewer"
    assert "role on web" in api("put", f"{path}/owner", 422, owner="outsider")["detail"]
    assert api("put", f"{path}/owner", owner=None)["owner"] is None
    api("post", f"{path}/refresh", 409)
    api("post", f"{path}/triage", triage="ownership_conflict", note="Whose?")
    assert "Two things manage this resource" in read(cast.viewer, page_of(incident))
    reverted = api("post", f"{path}/triage", triage="revert", note="Ours")
    assert api("get", f"/runs/{reverted['plan']}")["kind"] == "plan"
    assert [note["text"] for note in reverted["notes"]] == ["Whose?", "Ours"]

    rule = {"path": reverted["attributes"][0], "expires_at": timezone.now() + timedelta(days=1)}
    ignored = api("post", f"{path}/triage", triage="managed_elsewhere", note="Theirs", **rule)
    assert ignored["resolution"] == Incident.Resolution.IGNORED
    assert api("get", "/stacks/web/ignore-rules") == ignored["ignore_rules"]
    api("delete", f"/ignore-rules/{ignored['ignore_rules'][0]['id']}", 204)
    assert api("get", "/stacks/web/ignore-rules") == []


@pytest.mark.parametrize("path", ["/stacks/web/settings/drift/", "/drift/environments/prod/"])
def test_a_schedule_is_explained_and_a_bad_one_changes_nothing(cast, stack, settings, path):
    settings.AUTOMATIC_CHECKS = True

    def save(status=200, **fields):
        fields = {"when": "own", "time_zone": "Asia/Tokyo", **fields}
        return words(as_user(cast.admin).post(path, fields, follow=True), status)

    page = save(cron="0 6 * * MON")
    assert "At 06:00 on Monday (Asia/Tokyo)" in page
    assert len(re.findall(r"Mon \d+ \w+ \d+, 06:[0-2]\d JST", page)) == 3
    for cron, cause in (("0 25 * * *", "Bad hour"), ("daily", "five fields, not 1")):
        assert cause in save(422, cron=cron)
    assert "At 06:00 on Monday" in read(cast.viewer, "/stacks/web/drift/")
    save(when="default")
    assert (own_schedule(stack), own_schedule(cast.prod)) == (None, None)


def test_a_stack_follows_its_environments_schedule_unless_it_has_its_own(stack, api, settings):
    settings.AUTOMATIC_CHECKS = True
    path = "/stacks/web/drift-schedule"
    api("put", "/environments/prod/drift-schedule", cron="0 6 * * *")
    inherited = api("get", path)
    assert (inherited["cron"], inherited["inherited"]) == ("0 6 * * *", True)
    assert len(inherited["next_times"]) == 3
    assert api("put", path, cron="0 7 * * *")["inherited"] is False
    assert "not a time zone" in api("put", path, 422, cron="0 8 * * *", time_zone="Mars")["detail"]
    assert api("get", path)["cron"] == "0 7 * * *"
    assert api("put", path, enabled=False)["next_times"] == []
    assert api("delete", path)["cron"] == "0 6 * * *"
