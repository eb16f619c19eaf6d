"""Drift and `check` blocks with real engines, on a cloud that is a folder."""

import pytest

from apps.drift.selectors import result_of, summary_of
from apps.drift.services import incident_keep, incident_refresh
from apps.plans.models import SealedPlan
from apps.stacks.models import Stack
from tests.e2e.conftest import portal_in_process, repo
from tests.e2e.test_drift import check
from tests.tools.jobs import both_engines

__all__ = ["portal_in_process", "repo"]

pytestmark = pytest.mark.slow

FILE = """
resource "local_file" "%s" {
  filename = "/cloud/%s"
  content  = "text"
}
"""
KEPT, OTHER = (FILE % (name, name) for name in ("kept", "other"))
READER = 'resource "terraform_data" "reader" { input = "${local_file.other.id}-%s" }\n'
CHECKED = """
resource "terraform_data" "a" {}

check "service" {
  data "local_file" "answer" {
    filename = "/cloud/answer"
  }
  assert {
    condition     = data.local_file.answer.content == "up"
    error_message = "It does not answer."
  }
}
"""


def overwritten(run):
    return {each["address"] for each in run["findings"] if each["rule"] == "drift-overwritten"}


def open_addresses(stack):
    return set(stack.incidents.filter(closed_at=None).values_list("address", flat=True))


@both_engines
def test_no_refresh_closes_an_incident_or_silences_the_next_plan(portal_in_process, repo, engine):
    portal, both = portal_in_process, {"local_file.kept", "local_file.other"}
    repo.commit({"main.tf": KEPT + OTHER + READER % "one"})
    portal.ship(portal.add_stack("web", repo, engine=engine))
    stack, actor = Stack.objects.get(), portal.cast.requester.actor
    for name in ("kept", "other"):
        (portal.cloud / name).unlink()
    assert result_of(check(portal, stack)).unapplied == 0

    incident = stack.incidents.get(address="local_file.kept")
    incident_keep(actor=actor, incident=incident, note="It is not needed.")
    run = portal.expect(
        {"id": incident_refresh(actor=actor, incident=incident).pk}, "needs_approval"
    )
    assert [each["address"] for each in portal.changes_of(run)["drift"]] == ["local_file.kept"]
    portal.apply(portal.approve(run))
    assert set(stack.resources.values_list("address", flat=True)) & both == {"local_file.other"}

    # The reader's input is unknown while its file is gone, with or without this commit.
    repo.commit({"main.tf": KEPT + OTHER + READER % "two"})
    result = result_of(check(portal, stack))
    assert (result.drifted, result.unapplied) == (2, 1)

    portal.ship("web", mode="refresh_only")
    repo.commit({"main.tf": OTHER + READER % "one"})
    result = result_of(check(portal, stack))
    assert (result.drifted, result.unapplied) == (1, 0)
    assert open_addresses(stack) == {"local_file.other"}

    run = portal.plan("web")
    assert overwritten(run) == {"local_file.other"}
    portal.apply(portal.approve(run))
    assert result_of(check(portal, stack)).outcome == "in_sync"
    assert (open_addresses(stack), stack.incidents.count()) == (set(), 2)


@both_engines
def test_a_check_block_needs_no_approval_and_its_failure_shows(portal_in_process, repo, engine):
    portal = portal_in_process
    (portal.cloud / "answer").write_text("up")
    repo.commit({"main.tf": CHECKED})
    portal.ship(portal.add_stack("web", repo, engine=engine))
    stack = Stack.objects.get()
    assert stack.runs.get().verification.verdict == "verified"
    assert result_of(check(portal, stack)).outcome == "in_sync"

    (portal.cloud / "answer").write_text("down")
    for mode in ("refresh_only", "normal"):
        run = portal.plan("web", "no_changes", mode=mode)
    assert not any(run["summary"].values())
    assert "a check in the code does not hold" in portal.page(f"/runs/{run['id']}/")
    assert SealedPlan.objects.count() == 1
    assert len([each for each in (portal.data_dir / "bundles").rglob("*") if each.is_file()]) == 1

    failing = check(portal, stack)
    assert summary_of(stack).status == "assertion_failed"
    assert "It does not answer." in portal.page(f"/runs/{failing.pk}/")
