"""Folds and odd ones on a run's page and in the API."""

import json

from django.test import Client

from apps.accounts.tokens import token_create
from apps.core.actor import SERVER_SHELL
from tests.support.runs import as_user, plan_of, planned, releases, reviewed, words

ODD = 'aws_sqs_queue.jobs["team-250"]'


def retagged(count=300):
    def update(n):
        before = {"delay_seconds": 0, "tags": {"Owner": f"team-{n}"}}
        after = {"delay_seconds": 900 if n == 250 else 5, "tags": {"Owner": f"team-{n}@corp"}}
        return planned(f'aws_sqs_queue.jobs["team-{n}"]', "update", before, after)

    return plan_of(*map(update, range(count)))


def test_the_odd_one_leads_and_the_rest_take_one_card(cast, stack):
    run = reviewed(cast, stack, retagged())
    page = as_user(cast.viewer).get(f"/runs/{run.pk}/")
    marks = [
        f"{ODD} odd one",
        "Differs from 299 others in delay_seconds.",
        '299 resources: delay_seconds 0 → 5, tags.Owner "«key»" → "«key»@corp"',
        "Each has its own name, key or index",
    ]
    assert sorted(marks, key=words(page).index) == marks
    assert page.text.count('<details class="change"') == 2

    token = token_create(actor=SERVER_SHELL, user=cast.viewer, name="test")
    client = Client(headers={"Authorization": f"Bearer {token}"})
    odd, *rest = client.get(f"/api/v1/runs/{run.pk}/changes").json()["changes"]
    assert (odd["address"], odd["odd"], "fold" in odd) == (ODD, marks[1], False)
    assert {(each["fold"], "odd" in each) for each in rest} == {("f1", False)}


def test_a_fold_that_was_stored_without_notes_opens(cast, stack):
    run = reviewed(cast, stack, plan_of(*releases(2)))
    row = {"depth": 0, "key": "n", "op": "update", "before": "1", "after": "2"}
    stored = {"address": "t.a", "action": "update", "fold": "f1", "headline": "n 1 → 2"}
    run.changes.update(diff_json=json.dumps(stored | {"rows": [row]}))

    page = words(as_user(cast.viewer).get(f"/runs/{run.pk}/"))
    assert "2 resources: n 1 → 2" in page
    assert "odd one" not in page
