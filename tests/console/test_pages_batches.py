import html
import re

import pytest

from apps.accounts.models import Role
from apps.core.actor import SERVER_SHELL
from apps.pipelines.scheduler.batches import batches_advance
from apps.rollouts import planning
from apps.rollouts.models import Batch
from apps.runs.models import Run
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_set_archived
from tests.support.batches import (
    approved_batch,
    break_off,
    plan_of,
    planned_batch,
    plans_finish,
    queued,
    succeed,
    take,
)
from tests.support.fleet import examine, provider
from tests.support.fleets import api_as, depend, let, make_stacks
from tests.support.runs import MARKUP, approved, as_user, read, words


@pytest.fixture
def stacks(cast, repository):
    other = repository_save(actor=SERVER_SHELL, name="apps", url="https://git.example.com/apps")
    return [*make_stacks(cast.prod, repository, "net db"), *make_stacks(cast.prod, other, "web")]


def poll_of(page):
    return html.unescape(re.search(r'id="batch-summary"[^>]* hx-get="([^"]+)"', page.text)[1])


def test_stacks_of_two_repositories_are_planned_signed_and_applied_together(cast, stacks):
    depend(stacks[2], stacks[0])
    operator = as_user(cast.requester)
    path = operator.post("/batches/new/", {"all_matching": "", "reason": MARKUP}).url
    poll = poll_of(operator.get(path))
    assert "3 planning" in words(operator.get(poll))
    plans_finish()
    assert operator.get(poll)["HX-Redirect"] == path

    for approver in map(as_user, (cast.approver1, cast.approver2)):
        page = approver.get(path)
        assert "the same change in 3 stacks" in words(page)
        assert MARKUP not in page.text
        ticks = re.findall(r'name="signatures" value="([^"]+)"[^>]* checked', page.text)
        assert approver.post(path, {"signatures": ticks}).url == path

    poll = poll_of(operator.get(path))
    assert "batch-controls" not in operator.get(poll).text
    operator.post(f"{path}apply/", {"at_once": 2})
    batches_advance()
    assert queued() == "db net"
    shown = words(operator.get(poll))
    assert "As requester, 2 at a time, until the first failure." in shown
    assert "Goes after net." in shown
    assert "Stop" in shown
    for slug in ("net", "db", "web"):
        succeed(take(slug))
    page = operator.get(path)
    assert "Finished 3 of 3 done" in words(page)
    assert "hx-get" not in re.search(r'<div id="batch-summary"[^>]*>', page.text)[0]
    assert "3 of 3 done" in read(cast.viewer, "/batches/")


def test_the_versions_page_plans_the_stacks_that_use_a_provider(cast, stacks):
    for stack in stacks[:2]:
        examine(stack, providers=[provider("hashicorp/aws", "5.9.0")])
    path, operator = "/governance/versions/?name=hashicorp/aws", as_user(cast.requester)
    assert "Plan ticked stacks" not in read(cast.viewer, path)
    slugs = re.findall(r'name="slugs" value="([^"]+)"', operator.get(path).text)
    operator.post("/batches/new/", {"slugs": slugs})
    assert sorted(Batch.objects.values_list("members__stack__slug", flat=True)) == ["db", "net"]
    listed = words(operator.get("/stacks/"))
    assert ("Plan ticked stacks" in listed, "Change ticked stacks" in listed) == (True, False)


def test_refused_stacks_are_named_and_the_rest_are_planned(cast, stacks):
    net, db, web = stacks
    (hidden,) = make_stacks(cast.dev, net.repository, "hidden")
    let(cast.outsider, net, db, role=Role.OPERATOR)
    let(cast.outsider, web)
    stack_set_archived(actor=SERVER_SHELL, stack=db, archived=True)
    names = ["net", "db", "web", hidden.slug, "missing", "net"]
    batch = api_as(cast.outsider)("POST", "/batches", stacks=names).json()
    assert [plan["stack"] for plan in batch["plans"]] == ["net"]
    refused = {each["stack"]: each["code"] for each in batch["refused"]}
    assert refused == {
        "db": "archived",
        "web": "forbidden",
        "hidden": "not_found",
        "missing": "not_found",
    }
    page = as_user(cast.outsider).post("/batches/new/", {"slugs": "net\r\nweb"}, follow=True)
    assert "Left out 1 of 2 stacks. This needs the operator role on web." in words(page)


def test_too_many_stacks_plan_nothing_and_keep_what_was_typed(cast, stacks, monkeypatch):
    monkeypatch.setattr(planning, "MOST_STACKS", 2)
    sent = {"slugs": ["net", "db", "web"], "reason": "Provider 6"}
    shown = words(as_user(cast.requester).post("/batches/new/", sent), 422)
    assert "A batch takes from 1 to 2 stacks, and 3 were chosen." in shown
    assert "db net web" in shown
    assert "Provider 6" in shown
    assert (Run.objects.count(), Batch.objects.count()) == (0, 0)


def test_the_api_signs_applies_stops_and_plans_again(cast, stacks):
    operator = api_as(cast.requester)
    batch = operator("POST", "/batches", stacks=["net", "web"], reason="Upgrade").json()
    path = f"/batches/{batch['id']}"
    plans_finish()
    outside = approved(cast, stacks[1])
    for approver in map(api_as, (cast.approver1, cast.approver2)):
        (group,) = approver("GET", f"{path}/review").json()["groups"]
        signatures = [{"run": each["run"], "digest": each["digest"]} for each in group["plans"]]
        signatures.append({"run": outside.pk, "digest": outside.digest})
        signed = approver("POST", f"{path}/approvals", signatures=signatures).json()
        assert (len(signed["approved"]), signed["refused"][0]["code"]) == (2, "not_found")

    assert operator("POST", f"{path}/apply", at_once=0).status_code == 422
    assert operator("POST", f"/runs/{batch['plans'][0]['run']}/batch/apply").status_code == 409
    started = operator("POST", f"{path}/apply", at_once=1, keep_going=True).json()
    assert (started["state"], started["started_by"]) == ("applying", "requester")
    assert operator("POST", f"{path}/apply").status_code == 409
    batches_advance()
    break_off(take("net"))
    stopped = operator("POST", f"{path}/stop").json()
    assert [plan["stage"] for plan in stopped["plans"]] == ["failed", "approved"]
    again = operator("POST", f"{path}/plan").json()
    assert [plan["stage"] for plan in again["plans"]] == ["planning", "approved"]
    assert [each["id"] for each in operator("GET", "/batches/numbered").json()] == [batch["id"]]


def test_a_viewer_of_one_stack_learns_no_other_stacks_name(cast, stacks):
    net, _, web = stacks
    depend(web, net)
    batch = approved_batch(cast, stacks)
    let(cast.outsider, web)
    shown = read(cast.outsider, f"/batches/{batch.pk}/")
    assert "Goes after 1 stack that you cannot see." in shown
    assert not re.search(r"\b(net|db)\b", shown)
    assert "Apply them all" not in shown
    assert "0 of 1 done" in read(cast.outsider, "/batches/")
    (plan,) = api_as(cast.outsider)("GET", f"/batches/{batch.pk}").json()["plans"]
    assert (plan["stack"], plan["waits_for"]) == ("web", [])
    assert f"in batch {batch.pk}" in read(cast.outsider, f"/runs/{plan_of(batch, 'web').pk}/")


def test_a_commits_page_applies_them_all_as_a_batch(cast, stacks):
    first, _ = (approved(cast, stack) for stack in stacks[:2])
    path, operator = f"/runs/{first.pk}/batch/", as_user(cast.requester)
    assert "Apply them all" in words(operator.get(path))
    assert "Apply them all" not in read(cast.approver1, path)
    refused = operator.post(f"{path}apply/", {"at_once": "many"}, follow=True)
    assert "Apply from 1 to 20 stacks at a time." in words(refused)
    assert not Batch.objects.exists()

    started = operator.post(f"{path}apply/", {"at_once": 4})
    batches_advance()
    batch = Batch.objects.get()
    assert (started.url, queued()) == (f"/batches/{batch.pk}/", "db net")
    assert f"Open batch {batch.pk}" in words(operator.get(path))


def test_an_approver_is_warned_before_the_button_once_the_batch_is_applying(cast, stacks):
    path = f"/batches/{planned_batch(cast, stacks[:1]).pk}/"
    shown = read(cast.approver1, path)
    assert "Nothing is applied." in shown
    assert "Plans to read one by one" in shown
    as_user(cast.requester).post(f"{path}apply/", {"at_once": 2})
    shown = read(cast.approver1, path)
    assert "1 of these plans is applied with no further click. Approve the ticked plans" in shown
    assert "Nothing is applied." not in shown
