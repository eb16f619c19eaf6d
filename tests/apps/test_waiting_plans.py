"""One real, approved plan: a commit under it, and addresses that its stack does not have."""

from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from django.core.cache import caches
from django.utils import timezone

from apps.approvals.models import WorkerCheck
from apps.pipelines.worker.git_events import waiting
from apps.runs.models import Run
from iacportal.celery import app
from tests.support.git_events import resource
from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo

pytestmark = pytest.mark.xdist_group("waiting plans")


@pytest.fixture(scope="module")
def planned(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("waiting")
    repo = Repo(folder / "repo")
    repo.commit({"live/main.tf": resource(1)})
    with PortalInProcess.migrated(folder).running(django_db_blocker) as portal:
        run = portal.approve(portal.plan(portal.add_stack("web", repo, path="live")))
        yield SimpleNamespace(portal=portal, repo=repo, run=run)


@pytest.fixture
def portal(planned, tmp_path):
    with planned.portal.undoing(tmp_path) as portal:
        yield portal
    planned.repo.git("reset", "--hard", planned.run["commit"])


def tasks_sent():
    with patch.object(app, "send_task") as send:
        waiting.branch_checks_send()
    return [(call.args[0], call.kwargs["args"]) for call in send.call_args_list]


def a_minute_later():
    earlier = timezone.now() - waiting.EVERY - timedelta(seconds=1)
    Run.objects.update(ready_at=earlier)
    WorkerCheck.objects.update(checked_at=earlier)
    caches["shared"].clear()
    [(task, args)] = tasks_sent()
    assert tasks_sent() == []
    app.tasks[task](*args)


def test_a_new_commit_makes_it_stale_before_anyone_applies(portal, planned):
    planned.repo.commit({"README.md": "Elsewhere\n"})
    a_minute_later()
    portal.expect(planned.run, "approved")
    caches["shared"].clear()
    assert tasks_sent() == []

    head = planned.repo.commit({"live/main.tf": resource(2)})
    a_minute_later()
    said = f"files changed in live on main, which is now at {head[:8]}"
    assert said in portal.expect(planned.run, "stale")["error"]


def test_an_unreadable_branch_leaves_it_approved_and_its_last_check_as_it_was(portal, planned):
    away = planned.repo.path.rename(planned.repo.path.with_name("away"))
    try:
        a_minute_later()
    finally:
        away.rename(planned.repo.path)
    portal.expect(planned.run, "approved")
    assert timezone.now() - WorkerCheck.objects.get(key="code").checked_at > waiting.EVERY


@pytest.mark.parametrize(
    "options",
    [
        {"replace": ["terraform_data.onr"]},
        {"targets": ["terraform_data.onr"], "emergency": True, "reason": "Down"},
    ],
)
def test_a_mistyped_address_fails_the_plan_and_supersedes_nothing(portal, planned, options):
    run = portal.plan("web", expect="failed", **options)
    assert run["diagnosis"]["cause"] == "address_unmatched"
    assert run["error"].endswith("Did you mean `terraform_data.one`?")
    assert "Correct the addresses" in portal.page(f"/runs/{run['id']}/")
    portal.expect(planned.run, "approved")
