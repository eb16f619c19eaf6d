"""Finding receipts, and taking them away."""

import csv
import io
import zipfile
from datetime import datetime

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Role
from apps.accounts.services import team_save
from apps.accounts.tokens import token_create
from apps.console.receipts import downloads
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.actor import WORKER
from apps.receipts.services import receipts_catch_up
from apps.runs.jobs import apply_exit_record
from apps.runs.models import Run
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create
from iacportal import signed
from tests.support.receipts import abandoned, applied
from tests.support.runs import MARKUP, applying, as_user, read, words

PAGE, CSV, ZIP = "/governance/receipts/", "/governance/receipts.csv", "/governance/receipts.zip"


@pytest.fixture
def other(cast, repository):
    team = team_save(actor=SHELL, name="Data", members=[])
    return stack_create(
        actor=SHELL, slug="lake", environment=cast.dev, repository=repository, owner_team=team
    )


def api_of(user):
    token = token_create(actor=SHELL, user=user, name="test")
    return Client(headers={"Authorization": f"Bearer {token}"})


def table(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def unzipped(response):
    return zipfile.ZipFile(io.BytesIO(response.getvalue()))


def test_every_list_follows_the_filters_and_the_viewers_roles(cast, stack, other, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    ends = ["02-28T14:59:59.999999", "02-28T15:00", "03-31T14:59:59.999999", "03-31T15:00"]
    runs = [applied(cast, each).pk for each in (stack, stack, other, stack)]
    for run, end in zip(runs, ends, strict=True):
        Run.objects.filter(pk=run).update(ended_at=datetime.fromisoformat(f"2025-{end}Z"))
    receipts_catch_up()
    scoped_grant_create(actor=SHELL, role=Role.VIEWER, scope=other, user=cast.outsider)
    clients = {user: (as_user(user), api_of(user)) for user in (cast.viewer, cast.outsider)}

    def found(user, **query):
        browser, api = clients[user]
        listed = [each["run"] for each in api.get("/api/v1/receipts", query).json()["receipts"]]
        assert [int(row["run"]) for row in table(browser.get(CSV, query).getvalue())] == listed
        assert [each.run_id for each in browser.get(PAGE, query).context["pager"].page] == listed
        for archive in (browser.get(ZIP, query), api.get("/api/v1/receipts/archive", query)):
            files = [name for name in unzipped(archive).namelist() if "/" in name]
            assert files == [f"receipts/receipt-{run}.json" for run in listed]
        return listed

    assert found(cast.viewer) == runs[::-1]
    assert found(cast.viewer, since="2025-03-01", until="2025-03-31") == [runs[2], runs[1]]
    assert found(cast.viewer, environment="prod", until="2025-03-01") == [runs[1], runs[0]]
    assert found(cast.viewer, team="Data") == found(cast.viewer, stack="lake") == [runs[2]]
    assert found(cast.outsider) == [runs[2]]
    assert found(cast.outsider, stack="web") == []


def test_an_archive_explains_itself_and_keeps_users_text_as_text(cast, stack):
    job = applying(cast, stack)
    run = abandoned(job)
    Run.objects.update(requester_name=f"={MARKUP}")
    receipts_catch_up()
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    assert "1 run here is still waiting for a receipt" in read(cast.viewer, PAGE)
    card = read(cast.viewer, f"/runs/{run.pk}/")
    assert f"tfops verify receipt-{run.pk}-2.json --key" in card
    assert "It supersedes receipt 1, which says “interrupted”" in card

    viewer = as_user(cast.viewer)
    archive = unzipped(viewer.get(ZIP))

    key = signed.parse_public_key(archive.read("iacportal.pub").decode())
    rows, index = table(archive.read("index.csv")), archive.read("index.html").decode()
    results = [(row["result"], row["superseded"]) for row in rows]
    assert results == [("applied", "no"), ("interrupted", "yes")]
    for row in rows:
        document = archive.read(f"receipts/{row['file']}")
        assert signed.verify(document, kind="receipt", key=key)["result"] == row["result"]
        assert viewer.get(f"/runs/{run.pk}/receipt/{row['number']}/").content == document
        assert f'href="receipts/{row["file"]}"' in index
        assert row["requester"] == f"'={MARKUP}"
    assert "<img" not in index
    assert MARKUP in read(cast.viewer, PAGE)
    assert signed.key_id(key) in archive.read("README.txt").decode()
    assert "has no receipt 3" in words(viewer.get(f"/runs/{run.pk}/receipt/3/"), 404)


def test_an_archive_past_its_limit_is_refused(cast, stack, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_ARCHIVED", 1)
    for _ in range(2):
        applied(cast, stack)
    receipts_catch_up()
    assert "A zip holds at most 1" in read(cast.viewer, PAGE)
    assert "at most 1 receipts, and 2 match" in words(as_user(cast.viewer).get(ZIP), 422)


def test_a_bad_period_is_refused_with_its_fix(cast):
    viewer, api = as_user(cast.viewer), api_of(cast.viewer)
    assert "No receipts yet" in words(viewer.get(PAGE))
    for query, problem in (
        ({"since": "03/04/2025"}, "Give a day as YYYY-MM-DD"),
        ({"until": "9999-12-31"}, "Give a day from 2000-01-01"),
        ({"since": "2025-03-02", "until": "2025-03-01"}, "ends before it starts"),
        ({"team": "a\0b"}, "Null characters"),
    ):
        assert problem in words(viewer.get(PAGE, query))
        assert problem in words(viewer.get(ZIP, query), 422)
        assert api.get("/api/v1/receipts", query).status_code == 422


def test_queries_do_not_grow_with_the_receipts(cast, stack, other):
    viewer, api = as_user(cast.viewer), api_of(cast.viewer)
    requests = [(viewer, path) for path in (PAGE, CSV, ZIP)]
    requests += [(api, "/api/v1/receipts"), (api, "/api/v1/receipts/archive")]

    def counts_after(*stacks):
        for each in stacks:
            applied(cast, each)
        receipts_catch_up()
        counts = []
        for client, path in requests:
            client.get(path).getvalue()
            with CaptureQueriesContext(connection) as queries:
                client.get(path).getvalue()
            counts.append(len(queries))
        return counts

    assert counts_after(stack) == counts_after(other, stack, other)
