import pytest
from msgspec import structs

from iacportal.tf.formats import jsontext
from iacportal.tf.review.plan_review import Finding, review_plan
from tests.tf.plans import plan_of, resource, review_of


def retagged(name, release="r2", **change):
    before = {"id": name, "tags": {"Release": "r1", "Name": name}}
    after = {"id": name, "tags": {"Release": release, "Name": name}}
    return resource(before, after, address=f"cloud_thing.{name}", **change)


def finding(name, level, rule="mine"):
    return Finding(rule, level, f"cloud_thing.{name}", "BadgeStyle.")


def folds(review):
    return [(change.name, bool(change.fold)) for change in review.changes]


def test_identical_changes_fold_and_stand_side_by_side():
    review = review_of(retagged("a"), retagged("b", "r3"), retagged("c"))
    assert folds(review) == [("a", True), ("c", True), ("b", False)]
    assert review.changes[0].fold == review.changes[1].fold
    assert review.changes[0].headline == 'tags.Release "r1" → "r2"'


def test_a_headline_names_two_edits_and_counts_the_rest():
    before = {"a": [1, 2], "b": "x\ny", "c": 1, "d": {"e": 1}}
    after = {"a": [1, 2, 3], "b": "x\nz", "c": 2}
    review = review_of(*(resource(before, after, address=f"t.{name}") for name in "ab"))
    assert review.changes[0].headline == "a[…] 3 added, b changed and 2 more"


def test_changes_fold_only_with_the_same_notices_and_never_with_worse():
    plan = plan_of(*map(retagged, "abcdef"))
    findings = [
        *(finding(name, "review") for name in "ab"),
        *(finding(name, "notice") for name in "cd"),
        finding("e", "notice", "other"),
    ]
    review = review_plan(plan, extra_findings=findings)
    assert [name for name, folded in folds(review) if folded] == ["c", "d"]


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ({"a": 1}, None, {"actions": ["delete"]}),
        ({"a": 1}, None, {"actions": ["forget"]}),
        ({"a": 1}, {"a": 2}, {"actions": ["delete", "create"]}),
        ({"a": 1}, {"a": 2}, {"importing": {"id": "i-1"}}),
    ],
)
def test_what_is_lost_or_adopted_is_shown_one_by_one(before, after, change):
    review = review_of(*(resource(before, after, address=f"t.{name}", **change) for name in "ab"))
    assert folds(review) == [("a", False), ("b", False)]


@pytest.mark.parametrize("template", ["{}", "key: {}\nsize: 1\n", '{{"{}": 1}}'])
def test_hidden_values_never_pass_for_identical(template):
    secrets = {"a": "first-secret", "b": "other-secret"}
    holder = resource(None, secrets, actions=["create"], after_sensitive=True)
    copies = [
        resource({"v": template.format("old")}, {"v": template.format(secret)}, address=f"t.{name}")
        for name, secret in secrets.items()
    ]
    assert not any(change.fold for change in review_of(holder, *copies).changes)


def test_the_worst_finding_decides_the_order_after_the_policy_has_spoken():
    def policy(findings):
        kept = (each for each in findings if each.rule == "mine")
        return [structs.replace(f, level="block") if "raised" in f.address else f for f in kept]

    plan = plan_of(
        retagged("plain"),
        retagged("noted"),
        resource({}, None, actions=["delete"], address="cloud_thing.gone"),
        retagged("risky"),
        retagged("raised"),
    )
    findings = [finding("noted", "notice"), finding("risky", "review"), finding("raised", "notice")]
    review = review_plan(plan, extra_findings=findings, adjust=policy)

    assert [each.name for each in review.changes] == ["raised", "risky", "gone", "noted", "plain"]
    assert (review.changes[0].level, review.changes[0].rules) == ("block", ["mine"])
    assert not review.ok


def test_findings_from_elsewhere_are_scrubbed():
    plan = plan_of(resource({"a": "a-secret"}, {"a": "b"}, before_sensitive={"a": True}))
    leaky = Finding("mine", "notice", 't.a["a-secret"]', "It is a-secret.", "to = a-secret")
    assert b"a-secret" not in jsontext.encode(review_plan(plan, extra_findings=[leaky]))


def test_a_fingerprint_follows_the_hidden_value_the_key_and_the_address():
    def fingerprint(secret, key=b"key", address="t.a"):
        change = resource({"v": "old"}, {"v": secret}, after_sensitive={"v": True}, address=address)
        return review_plan(plan_of(change), fingerprint_key=key).changes[0].fingerprint

    others = [fingerprint("two"), fingerprint("one", b"other"), fingerprint("one", address="t.b")]
    assert fingerprint("one") == fingerprint("one")
    assert fingerprint("one") not in others
    assert fingerprint("one", None) == ""
