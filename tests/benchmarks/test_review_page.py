"""The page of a plan with 5,000 changes, from the real server."""

from functools import partial

import pytest
import requests
from django.db import transaction

from apps.stacks.models import Stack
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.review.plan_review import review_plan
from tests.benchmarks.measuring import report, timings
from tests.support.big_plan import DATABASE, aws_plan
from tests.support.runs import as_user, finish_review, planning


@pytest.mark.parametrize("one_destroy", [False, True], ids=["mixed", "one destroy"])
def test_the_page_of_a_large_plan(each_portal, repo, slug, one_destroy, caplog):
    caplog.set_level("ERROR")  # This process cannot reach the broker, and need not.
    repo.commit({"main.tf": ""})
    stack, cast = Stack.objects.get(slug=each_portal.add_stack(slug, repo)), each_portal.cast
    review = review_plan(parse_plan(aws_plan(5000, one_destroy=one_destroy)))
    # In one transaction, so that no worker takes the job.
    with transaction.atomic():
        job = planning(cast, stack)
        run = finish_review(job, review)
    cookies = {name: each.value for name, each in as_user(cast.approver1).cookies.items()}

    def get(query=""):
        reply = requests.get(
            f"{each_portal.url}/runs/{run.pk}/{query}", cookies=cookies, timeout=60
        )
        assert "This plan needs your approval" in reply.text
        return reply

    _, first = timings(get, rounds=40)
    _, searched = timings(partial(get, "?q=service&resource=20"), rounds=40)
    database = "PostgreSQL" if each_portal.database_url else "SQLite"
    what = f"5,000 changes ({'one destroy' if one_destroy else 'mixed'}) on {database}"
    report(f"{what}, size of the page", len(get().content) / 1000, at_most=300, unit="kB")
    report(f"{what}, the page at the 95th percentile", first, at_most=0.3)
    report(f"{what}, page 20 of a search at the 95th percentile", searched, at_most=0.3)
    assert (DATABASE in get().text) == one_destroy
