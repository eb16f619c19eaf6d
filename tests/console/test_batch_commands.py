"""Plans that read the same can still run different commands."""

import pytest

from apps.plans import outlines
from apps.plans.code import code_store
from apps.plans.models import StoredCode
from iacportal.tf.code_diff.model import CodeDiff, FileDiff, Line
from tests.support.fleets import api_as, make_stacks
from tests.support.runs import as_user, change, waiting


def provisioner(command):
    line = Line("+", 0, 4, f'command = "{command}"', runs=True)
    return FileDiff("main.tf", "changed", "config", lines=[line], commands=["provisioner"])


@pytest.fixture
def plan(cast, repository):
    def plan(slug, *files):
        (stack,) = make_stacks(cast.prod, repository, slug)
        run = waiting(cast, stack, [change("aws_instance.web", "update", {"n": 1}, {"n": 2})])
        for file in files:
            file.path = f"{stack.path}/{file.path}"
        StoredCode.objects.filter(run=run).delete()
        code_store(run=run, since_apply=CodeDiff(files=list(files)), since_earlier=[])
        return run

    return plan


def review(cast, run):
    return api_as(cast.approver1)("GET", f"/runs/{run.pk}/batch").json()


def test_a_plan_that_alone_changes_a_command_or_a_script_is_set_apart(cast, plan):
    first = plan("a")
    plan("b", FileDiff("main.tf", "changed", "config", lines=[Line("+", 0, 1, "# A remark")]))
    plan("command", provisioner("./wipe"))
    plan("script", FileDiff("up.sh", "added", "script", lines=[Line("+", 0, 1, "./wipe")]))

    found = review(cast, first)

    assert [len(group["plans"]) for group in found["groups"]] == [2]
    assert {odd["stack"]: odd["reasons"] for odd in found["odd_ones"]} == {
        "command": ["Also has commands in main.tf (changed)."],
        "script": ["Also has the script up.sh (added)."],
    }


def test_a_group_shows_its_code_and_leaves_another_command_unticked(cast, plan):
    first, _ = plan("a", provisioner("./warm")), plan("b", provisioner("./warm"))
    other = plan("c", provisioner("./wipe"))

    (group,) = review(cast, first)["groups"]
    page = as_user(cast.approver1).get(f"/runs/{first.pk}/batch/").text

    assert group["outliers"] == ["c"]
    assert [each["subject"] for each in group["differences"]] == ["commands in main.tf"]
    assert "./wipe" in page
    assert f'hx-get="/runs/{first.pk}/code/' in page
    ticks = {
        run: page.partition(f'id="sign-{run.pk}"')[2].partition(">")[0] for run in (first, other)
    }
    assert [" checked" in tick for tick in ticks.values()] == [True, False]


def test_commands_too_long_to_compare_form_no_group(cast, plan, monkeypatch):
    first, _ = (plan(slug, provisioner("x" * 5000)) for slug in "ab")
    monkeypatch.setattr(outlines, "MOST_CHARACTERS", 4000)

    found = review(cast, first)

    assert [odd["reasons"] for odd in found["odd_ones"]] == [["It is too large to compare."]] * 2


@pytest.mark.parametrize(("value", "is_explained"), [('"(sensitive)"', True), ("local.a", False)])
def test_a_unit_says_why_its_inputs_are_hidden(cast, plan, value, is_explained):
    line = Line("+", 0, 1, f"inputs = {{ a = {value} }}")
    run = plan("a", FileDiff("terragrunt.hcl", "changed", "config", lines=[line]))
    page = as_user(cast.approver1).get(f"/runs/{run.pk}/code/").text
    assert ("so they are hidden" in page) == is_explained
