import html
import re
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals import batches
from apps.approvals.models import Decision
from apps.core.actor import SERVER_SHELL
from apps.credentials.identities import identity_update
from apps.plans import grouping, outlines
from apps.runs.models import Run
from apps.signon.rules import rule_save
from apps.stacks.permissions import Access
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.variable_sets import variable_set_create
from apps.stacks.services.variables import variable_put, variable_set
from iacportal.tf.policy.findings import Finding
from tests.support.cast import PASSWORD
from tests.support.fleets import api_as, let, make_stacks
from tests.support.runs import (
    MARKUP,
    as_user,
    change,
    finish_plan,
    plan_of,
    planned,
    planning,
    read,
    reviewed,
    waiting,
    words,
)

RISK = Finding("stateful-delete", "review", "", "Data is lost.")


def resize(to="large", was="small", address="aws_instance.web"):
    return change(address, "update", {"size": was}, {"size": to})


@pytest.fixture
def plan(cast, repository):
    def plan(slug, *changes, **review):
        (stack,) = make_stacks(cast.prod, repository, slug)
        return waiting(cast, stack, list(changes) or [resize()], **review)

    return plan


def batch(user, run):
    return api_as(user)("GET", f"/runs/{run.pk}/batch").json()


def members(found):
    return [sorted(each["stack"] for each in group["plans"]) for group in found["groups"]]


def odd_ones(found):
    return {odd["stack"]: " ".join(odd["reasons"]) for odd in found["odd_ones"]}


def ticked(page):
    return re.findall(r'name="signatures" value="([^"]+)"[^>]* checked', page.text)


def with_role(run, account):
    role = f"arn:aws:iam::{account}:role/{run.stack}-apply"
    roles = {"plan_role": role, "apply_role": role}
    identity_update(actor=SERVER_SHELL, stack=run.stack, aws_method="worker", **roles)
    run.identities.create(phase="plan", account=account, principal="role/only-plans")
    run.identities.create(phase="apply", account=account, principal=role)
    return run


def secret(owner, name, phase="both"):
    fields = {"name": name, "value": "made-up-secret", "phase": phase}
    variable_put(actor=SERVER_SHELL, owner=owner, kind="env", secret=True, **fields)


def confirm_link(page):
    found = re.search(r'id="confirm"[^>]* href="([^"]+)"', page.text)
    return found and html.unescape(found[1])


def approved_stacks():
    return sorted(Decision.objects.values_list("run__stack__slug", flat=True))


def test_plans_of_one_shape_share_a_group_and_every_other_says_how_it_differs(cast, plan):
    first, _ = plan("a"), plan("b")
    plan("extra", resize(), change("aws_db_instance.main", "delete", {"id": "db"}))
    plan("lacking", resize(address="aws_instance.api"))
    plan("replaced", change("aws_instance.web", "replace", {"size": "small"}, {"size": "large"}))
    plan("wider", change("aws_instance.web", "update", {"size": "s"}, {"size": "l", "open": True}))
    plan("flagged", findings=[RISK])

    found = batch(cast.viewer, first)
    assert members(found) == [["a", "b"]]
    assert odd_ones(found) == {
        "extra": "Also has aws_db_instance.main (delete).",
        "flagged": "Also has the finding stateful-delete (review).",
        "lacking": "Also has aws_instance.api (update). Lacks aws_instance.web (update).",
        "replaced": "Has aws_instance.web as replace, not update.",
        "wider": "Changes aws_instance.web in another way.",
    }


def test_differing_values_are_shown_as_text_and_a_lone_one_is_not_ticked(cast, plan):
    lone = plan("a", resize(MARKUP))
    usual = [plan("b"), plan("c"), plan("d", resize(was="tiny"))]

    (group,) = batch(cast.viewer, lone)["groups"]
    (difference,) = group["differences"]
    assert (group["shown_run"], group["outliers"]) == (usual[0].pk, ["a"])
    assert (difference["attribute"], difference["shown"]["after"]) == ("size", '"large"')
    assert [each["stacks"] for each in difference["others"]] == [["a"], ["d"]]
    page = as_user(cast.approver1).get(f"/runs/{lone.pk}/batch/")
    assert 'd "tiny" → "large"' in words(page)
    assert "{{ 7|add:7 }}" in words(page)
    assert "<img src=x" not in page.text
    assert [int(tick.split(":")[0]) for tick in ticked(page)] == [run.pk for run in usual]


def test_differences_in_texts_import_ids_and_findings_are_listed_too(cast, plan):
    for slug in "ab":
        script = change("x.y", "update", {"run": "one\ntwo\n"}, {"run": f"one\nrm {slug}\n"})
        script.importing, script.import_id = True, f"id-{slug}"
        run = plan(slug, script, findings=[Finding("fmt", "notice", f"{slug}.tf", f"In {slug}")])
    (group,) = batch(cast.viewer, run)["groups"]
    others = {each["attribute"]: each["others"][0]["after"] for each in group["differences"]}
    assert others == {
        "import ID": "id-b",
        "run, line 2": "rm b",
        "address": "b.tf",
        "message": "In b",
    }


def test_masked_values_are_not_comparable_and_stay_masked(cast, repository):
    for stack in make_stacks(cast.prod, repository, "a b"):
        after, marks = {"password": f"made-up-secret-{stack}"}, {"password": True}
        entry = planned("x.db", "create", None, after, after_sensitive=marks)
        run = reviewed(cast, stack, plan_of(entry))
    (group,) = batch(cast.viewer, run)["groups"]
    assert [place["attribute"] for place in group["not_comparable"]] == ["password"]
    page = read(cast.viewer, f"/runs/{run.pk}/batch/")
    assert "may differ between the stacks: x.db: password" in page
    assert "made-up-secret" not in page


def test_a_move_from_a_masked_address_is_not_comparable(cast, plan):
    moved = resize()
    moved.previous_address = 'x.y["(sensitive)"]'
    run, _ = plan("a", moved), plan("b", moved)
    (group,) = batch(cast.viewer, run)["groups"]
    assert [place["attribute"] for place in group["not_comparable"]] == ["previous address"]


def test_two_plans_of_one_stack_are_never_in_a_group(cast, plan):
    first, _, _ = plan("twice"), plan("a"), plan("b")
    waiting(cast, first.stack, [resize("huge")])
    found = batch(cast.viewer, first)
    assert members(found) == [["a", "b"]]
    assert "another waiting plan" in odd_ones(found)["twice"]


def test_each_plan_shows_the_account_and_credentials_of_its_apply(cast, plan, repository):
    keyed, assumed = plan("keyed"), with_role(plan("assumed"), "222222222222")
    waiting(cast, *make_stacks(cast.dev, repository, "bare"), [resize(address="x.y")])
    shared = variable_set_create(actor=SERVER_SHELL, environment=cast.prod, name="cloud")
    secret(shared, "AWS_SECRET_ACCESS_KEY")
    secret(keyed.stack, "WRITE_KEY", "apply")
    secret(keyed.stack, "READ_KEY", "plan")

    page = read(cast.viewer, f"/runs/{assumed.pk}/batch/")
    assert "portal://keyed Credentials AWS_SECRET_ACCESS_KEY, WRITE_KEY " in page
    assert (
        "portal://assumed AWS account 222222222222 role/assumed-apply "
        "Credentials Temporary AWS keys "
    ) in page
    assert "portal://bare Credentials None stored" in page
    assert not re.search("made-up-secret|READ_KEY|only-plans", page)


def test_an_unmet_sign_in_rule_is_named_before_anything_is_signed(cast, plan, repository):
    run, free = plan("a"), waiting(cast, *make_stacks(cast.dev, repository, "b"), [resize()])
    client, path = as_user(cast.approver1), f"/runs/{run.pk}/batch/"
    link = f"/accounts/confirm/?next=%2Fruns%2F{run.pk}%2Fbatch%2F"
    terms = {"actor": SERVER_SHELL, "environment": cast.prod, "sign_in_minutes": 10}
    rule_save(**terms, needs_second_factor=False)

    with time_machine.travel(timezone.now() + timedelta(minutes=11)):
        page = client.get(path)
        assert "Approvers in prod need a sign-in in the last 10 min." in words(page)
        assert confirm_link(page) == link
        assert [int(tick.split(":")[0]) for tick in ticked(page)] == [free.pk]
        assert not confirm_link(as_user(cast.viewer).get(path))

        page = client.post(link, {"password": PASSWORD}, follow=True)
        assert (confirm_link(page), len(ticked(page))) == (None, 2)

        rule_save(**terms, needs_second_factor=True)
        assert confirm_link(client.get(path)) == f"{link}&second_factor=1"
        client.post(path, {"signatures": ticked(page)})
    assert approved_stacks() == ["b"]


def test_when_in_doubt_a_plan_is_an_odd_one(cast, plan, repository, monkeypatch):
    monkeypatch.setattr(outlines, "MOST_ENTRIES", 2)
    monkeypatch.setattr(grouping, "MOST_DIFFERING_VALUES", 0)
    run, _, _ = plan("a"), plan("b"), plan("far", resize("huge"))
    for twin in "12":
        plan(f"large{twin}", *(resize(address=f"x.y[{n}]") for n in range(3)))
        plan(f"masked{twin}", resize(address='x.y["(sensitive)"]'))
    options = [{"mode": "destroy"}, {"mode": "refresh_only"}, {"emergency": True, "reason": "Fire"}]
    stacks = make_stacks(cast.prod, repository, "destroy refresh urgent")
    for stack, chosen in zip(stacks, options, strict=True):
        finish_plan(planning(cast, stack, **chosen), [resize()])

    found = batch(cast.viewer, run)
    assert members(found) == [["a", "b"]]
    causes = {"far": "values differ", "large1": "too large", "masked1": "secret is masked"}
    causes |= {"destroy": "destroys", "refresh": "Refresh only", "urgent": "emergency"}
    assert all(cause in odd_ones(found)[slug] for slug, cause in causes.items())


def test_a_batch_holds_only_visible_plans_of_one_repository_and_commit(cast, plan):
    first, second, _, earlier = plan("a"), plan("b"), plan("hidden"), plan("earlier")
    Run.objects.filter(pk=earlier.pk).update(commit="0" * 40)
    fork = repository_save(actor=SERVER_SHELL, name="fork", url="https://git.example.com/fork")
    forked = waiting(cast, *make_stacks(cast.prod, fork, "forked"), [resize()])
    let(cast.outsider, *(run.stack for run in (first, second, earlier, forked)))
    api = api_as(cast.outsider)

    assert members(api("GET", f"/runs/{first.pk}/batch").json()) == [["a", "b"]]
    assert [(each["plans"], each["run"]) for each in api("GET", "/batches").json()] == [
        (2, second.pk)
    ]
    assert "2 plans come from one commit" in read(cast.outsider, "/approvals/")
    assert "1 other plan of this commit" in read(cast.outsider, f"/runs/{first.pk}/")
    assert "Review them together" not in read(cast.outsider, f"/runs/{forked.pk}/")


def test_one_form_signs_each_digest_and_reports_each_refusal(cast, plan):
    runs = [plan(slug, findings=[RISK]) for slug in ("a", "b", "stale")]
    odd = plan("odd", resize(address="x.y"), findings=[RISK])
    client, path = as_user(cast.approver1), f"/runs/{odd.pk}/batch/"
    ticks = ticked(client.get(path))
    variable_set(actor=SERVER_SHELL, stack=runs[2].stack, name="size", value="new")
    form = {"acknowledge": [f"{runs[0].pk}:{RISK.rule}"], "reason": "Planned"}

    assert "Tick at least one" in words(client.post(path, form), 422)
    assert "damaged" in words(client.post(path, {"signatures": ["1:2:3"]}), 422)
    form["signatures"] = [*ticks, f"{odd.pk}:{odd.digest}:{odd.pk}"]
    said = words(client.post(path, form), 409)
    assert "You approved 2 plans." in said
    assert f"odd, run {odd.pk}: Acknowledge these findings" in said
    assert f"stale, run {runs[2].pk}: Run {runs[2].pk} cannot be approved" in said
    assert {each.digest for each in Decision.objects.all()} == {run.digest for run in runs[:2]}

    form = {**form, "signatures": form["signatures"][-1], "acknowledge": f"{odd.pk}:{RISK.rule}"}
    assert "None of these plans waits for you" in words(client.post(path, form, follow=True))
    assert approved_stacks() == ["a", "b", "odd"]


def test_the_api_holds_each_signature_to_every_rule(cast, plan):
    fine, swapped, own, viewed, hidden = map(plan, ("fine", "swapped", "own", "viewed", "hidden"))
    let(cast.outsider, fine.stack, swapped.stack, own.stack, role=Role.APPROVER)
    let(cast.outsider, viewed.stack)
    Run.objects.filter(pk=own.pk).update(requester=cast.outsider)
    swapped.digest = fine.digest
    runs = (fine, fine, swapped, own, viewed, hidden)
    signatures = [{"run": run.pk, "digest": run.digest} for run in runs]
    api, path = api_as(cast.outsider), f"/runs/{fine.pk}/batch/approvals"

    assert api("POST", path, signatures=signatures * 40).status_code == 422
    reply = api("POST", path, signatures=signatures).json()
    codes = " ".join(each["code"] for each in reply["refused"])
    assert codes == "already_approved wrong_digest own_run forbidden not_found"
    assert (reply["approved"], approved_stacks()) == ([fine.pk], ["fine"])


def test_past_the_limit_the_next_plans_follow_those_that_are_signed(cast, plan, monkeypatch):
    monkeypatch.setattr(batches, "MOST_PLANS", 2)
    run, *_ = map(plan, "abcd")
    client, path = as_user(cast.approver1), f"/runs/{run.pk}/batch/"
    assert batches.joint_review(Access(cast.approver1.actor), Run.objects.all()).left_out == 2
    for _ in range(2):
        client.post(path, {"signatures": ticked(client.get(path))})
    assert approved_stacks() == list("abcd")


def test_the_page_takes_as_many_queries_for_many_stacks_as_for_two(cast, plan):
    run, _, client = plan("a"), plan("b"), as_user(cast.approver1)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get(f"/runs/{run.pk}/batch/").status_code == 200
        return len(captured)

    queries()  # The first request of a session does more.
    for_two = queries()
    for slug in "cdef":
        secret(with_role(plan(slug, resize(slug)), "111111111111").stack, "API_KEY")
    plan("odd", resize(address="x.y"))
    assert queries() == for_two
