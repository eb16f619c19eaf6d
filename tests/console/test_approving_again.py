"""Who is offered a plan again, what they are shown, and what the click does."""

import pytest
from msgspec import structs

from apps.approvals.again.earlier import earlier_approved
from apps.approvals.again.inputs import inputs_of
from apps.approvals.again.offers import offer_to
from apps.approvals.services import approval_withdraw, run_approve, run_reject
from apps.core import keys
from apps.discussions.comments import comment_add
from apps.plans.code import code_store
from apps.plans.models import Change
from apps.runs.models import Run
from apps.stacks.effective import effective_variables
from apps.stacks.models import Variable
from apps.stacks.permissions import Access
from iacportal.tf.code_diff.model import CodeDiff
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.formats.toolchain import Toolchain
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.plan_review import review_plan
from tests.support.runs import as_user, finish_review, plan_of, planned, planning, read

TAINT = Finding("taint", "review", "terraform_data.one", "It is tainted.")
DRIFT = Finding("drift", "review", "terraform_data.two", "It was changed by hand.")


@pytest.fixture
def plan(cast, stack):
    def plan(secret="s3cret-one", *, findings=(), output="a", problem="", **manifest):
        entry = planned(
            "terraform_data.one", "create", after={"input": secret}, after_sensitive={"input": True}
        )
        outputs = {"name": {"actions": ["create"], "before": None, "after": output}}
        parsed = parse_plan(plan_of(entry, output_changes=outputs))
        review = review_plan(parsed, fingerprint_key=b"made-up key", extra_findings=findings)
        job = planning(cast, stack)
        earlier = earlier_approved(job.run)
        run = finish_review(job, review)
        diffs = [CodeDiff(commit=run.commit, base_run=each.pk, problem=problem) for each in earlier]
        code_store(run=run, since_apply=CodeDiff(commit=run.commit), since_earlier=diffs)
        inputs = inputs_of(stack, effective_variables(stack).in_force)
        manifest = {"inputs": inputs, "downloads": {}, **manifest}
        sealed = run.sealed_plan
        sealed.manifest_json = structs.replace(sealed.manifest, **manifest).encode()
        sealed.save()
        Run.objects.filter(pk=run.pk).update(digest=keys.sha256(sealed.manifest_json))
        return Run.objects.get(pk=run.pk)

    return plan


def approve(user, run):
    rules = ["taint", "drift"]
    return run_approve(actor=user.actor, run=run, digest=run.digest, acknowledge=rules, reason="Ok")


def offer(user, run):
    return offer_to(Access(user.actor), run)


def test_the_page_shows_what_differs_and_one_click_signs_the_new_digest(cast, stack, plan):
    first = approve(cast.approver1, plan(findings=[TAINT]))
    Variable.objects.create(stack=stack, kind="env", name="TOKEN", value="t0ken-x", secret=True)
    run = plan(findings=[TAINT], engine_version="1.11.6")

    page = read(cast.approver1, f"/runs/{run.pk}/")
    assert f"You approved these same changes in run {first.pk}" in page
    assert "Variable TOKEN (env) added" in page
    assert "Engine tofu 1.11.5 → 1.11.6" in page
    assert "(as before)" in page
    assert "t0ken-x" not in page
    assert "not shown here" not in page
    assert "Same changes as you approved" in read(cast.approver1, "/approvals/")
    for other in (cast.approver2, cast.requester):
        assert "same changes" not in read(other, f"/runs/{run.pk}/")
        assert "Same changes" not in read(other, "/approvals/")
    assert not run.decisions.exists()

    sent = {"digest": first.digest, "acknowledge": ["taint"], "reason": "Ok"}
    client = as_user(cast.approver1)
    assert client.post(f"/runs/{run.pk}/approve/", sent).status_code == 409
    assert client.post(f"/runs/{run.pk}/approve/", sent | {"digest": run.digest}).status_code == 302
    assert run.decisions.get().digest == run.digest
    assert offer(cast.approver1, run) is None
    assert offer(cast.approver1, approval_withdraw(actor=cast.approver1.actor, run=run)) is None


def test_a_question_is_seen_before_the_one_click(cast, plan):
    approve(cast.approver1, plan())
    comment_add(actor=cast.approver2.actor, run=(run := plan()), text="Wait")
    page = read(cast.approver1, f"/runs/{run.pk}/")
    assert page.index("1 comment from approver2") < page.index("Approve again")


def test_whoever_asks_for_the_new_plan_is_not_offered_it(cast, plan):
    approve(cast.approver1, plan())
    run = plan()
    Run.objects.filter(pk=run.pk).update(requester=cast.approver1)
    assert "Same changes" not in read(cast.approver1, "/approvals/")


def test_a_new_finding_needs_its_own_acknowledgement(cast, plan):
    approve(cast.approver1, plan(findings=[TAINT]))
    found = offer(cast.approver1, plan(findings=[TAINT, DRIFT]))
    assert (found.acknowledged, found.unacknowledged) == (["taint"], ["drift"])
    assert [each.rule for each in found.new_findings] == ["drift"]

    another = structs.replace(TAINT, address="terraform_data.other")
    found = offer(cast.approver1, plan(findings=[TAINT, another]))
    assert (found.acknowledged, found.unacknowledged) == ([], ["taint"])


@pytest.mark.parametrize(
    "different",
    [
        {"secret": "s3cret-two"},
        {"output": "b"},
        {"flags": ["-destroy"]},
        {"aws": {"account": "1", "arn": "other"}},
        {"problem": "It is too large."},
        {"findings": [Finding("action-invoked", "review", "action.a.b", "It runs.")]},
    ],
    ids=lambda different: min(different),
)
def test_any_other_plan_is_read_whole(cast, plan, different):
    first = approve(cast.approver1, plan())
    assert offer(cast.approver1, plan(**different)) is None
    assert offer(cast.approver1, plan()).approval.run == first


def test_changes_without_a_fingerprint_equal_nothing(cast, plan):
    approve(cast.approver1, plan())
    run = plan()
    Change.objects.filter(section="output").update(fingerprint="")
    assert offer(cast.approver1, run) is None


@pytest.mark.parametrize("ending", ["withdrawn", "rejected", "started"])
def test_the_last_word_on_these_changes_counts(cast, plan, ending):
    approve(cast.approver1, plan())
    second = plan()
    if ending == "withdrawn":
        approval_withdraw(actor=cast.approver1.actor, run=approve(cast.approver1, second))
    elif ending == "rejected":
        run_reject(actor=cast.approver2.actor, run=second, reason="Not now")
    else:
        second.jobs.update(apply_started_at=second.ready_at)
    assert offer(cast.approver1, plan()) is None


def test_a_plan_that_names_no_inputs_still_says_which_kind_differs(cast, stack, plan):
    approve(cast.approver1, plan(inputs={}))
    Variable.objects.create(stack=stack, kind="terraform", name="size", value="xl")
    differences = offer(cast.approver1, plan()).differences
    assert differences == [("variable", "The stack's variables", "changed")]


def made_with(version, checksum):
    return {
        "toolchain": Toolchain(providers={"acme/a": version}),
        "downloads": {"provider:acme/a": checksum} if checksum else None,
    }


@pytest.mark.parametrize(
    ("then", "now", "said"),
    [
        ({"module:module.a": "1"}, {"module:module.a": "2"}, "module.a has other code"),
        ({}, {"module:module.a": "2"}, "module.a is new"),
        ({"module:module.a": ""}, {"module:module.a": ""}, "module.a cannot be compared"),
        (None, {"module:module.a": "2"}, "module.a cannot be compared"),
        ({}, None, "Any remote module cannot be compared"),
        (None, {}, ""),
        ({"module:module.a": "1"}, {}, ""),
    ],
)
def test_code_from_elsewhere_is_never_passed_off_as_the_same(cast, plan, then, now, said):
    approve(cast.approver1, plan(downloads=then))
    page = read(cast.approver1, f"/runs/{plan(downloads=now).pk}/")
    assert (said in page, "not shown here" in page) == (True, bool(said))


@pytest.mark.parametrize(
    ("then", "now", "said"),
    [
        (("1.0.0", "x"), ("1.0.0", "x"), []),
        (("1.0.0", "x"), ("1.1.0", "y"), ["1.0.0 → 1.1.0"]),
        (("1.0.0", "x"), ("1.0.0", "y"), ["has the same version, but other checksums"]),
        (("1.0.0", None), ("1.0.0", "y"), []),
    ],
)
def test_a_provider_is_compared_by_version_and_then_by_checksums(cast, plan, then, now, said):
    approve(cast.approver1, plan(**made_with(*then)))
    found = offer(cast.approver1, plan(**made_with(*now)))
    assert [each.change for each in (*found.differences, *found.unseen)] == said
