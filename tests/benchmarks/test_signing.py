"""The CPU time that signing 200 plans takes, in this process and in PostgreSQL's."""

import os
import time
from pathlib import Path

import pytest
from django.db import connection

from apps.approvals.batches import MOST_PLANS
from apps.runs.models import Run
from tests.benchmarks.measuring import report
from tests.support.fleets import api_as
from tests.support.runs import as_user
from tests.support.signing import RISK, fleet_of_plans


def cpu_seconds(action):
    def so_far():
        stat = Path(f"/proc/{connection.connection.info.backend_pid}/stat").read_text()
        user, system = stat.rpartition(")")[2].split()[11:13]
        return time.process_time(), (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    before = so_far()
    action()
    return [after - start for start, after in zip(before, so_far(), strict=True)]


@pytest.mark.django_db(transaction=True)
def test_signing_200_plans(cast, repository, monkeypatch):
    monkeypatch.setattr("iacportal.celery.app.send_task", lambda *args, **options: None)
    plans = fleet_of_plans(cast, repository, MOST_PLANS, upstreams=11)
    first, call, browser = plans[0].pk, api_as(cast.approver1), as_user(cast.approver2)
    browser.get(f"/runs/{first}/batch/")
    call("GET", "/batches")

    def through_the_api():
        signed = [{"run": p.pk, "digest": p.digest, "acknowledge": [RISK.rule]} for p in plans]
        reply = call("POST", f"/runs/{first}/batch/approvals", signatures=signed, reason="Fine.")
        assert reply.json()["refused"] == []

    def on_the_page():
        form = {
            "signatures": [f"{plan.pk}:{plan.digest}:{first}" for plan in plans],
            "acknowledge": f"{first}:{RISK.rule}",
            "reason": "Fine.",
        }
        assert browser.post(f"/runs/{first}/batch/", form, follow=True).status_code == 200

    taken = {
        "the first approvals, through the API": cpu_seconds(through_the_api),
        "the last approvals, on the page, with the page that follows": cpu_seconds(on_the_page),
    }
    assert Run.objects.filter(status="approved").count() == MOST_PLANS
    for what, (portal, database) in taken.items():
        print(f"\n200 plans, {what}: {portal:.2f} s in the portal, {database:.2f} s in PostgreSQL")
    report("Signing 200 plans, CPU time in all", max(map(sum, taken.values())), at_most=4)
