import json

import pytest

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.evidence import evidence_problems
from iacportal.tf.review.plan_review import Review, Summary
from tests.tf.plans import outline, plan_of, resource, review_of


def rules(review):
    return [(finding.rule, finding.level) for finding in review.findings]


def test_risky_changes_come_first_and_imports_count_beside_the_action():
    review = review_of(
        resource(None, {}, actions=["create"]),
        resource({}, {}, actions=["no-op"]),
        resource({"a": 1}, {"a": 2}, importing={"id": "i-1"}),
        {**resource({}, None, actions=["delete"]), "deposed": "ab12"},
        resource({}, {}, actions=["create", "delete"], replace_paths=[["disk", 0, "kind"]]),
    )
    assert [each.action for each in review.changes] == ["replace", "delete", "update", "create"]
    assert review.summary == Summary(create=1, update=1, delete=1, replace=1, import_=1)
    assert review.changes[0].create_first
    assert review.changes[0].reason == "disk[0].kind cannot be changed in place."
    assert review.changes[1].deposed == "ab12"
    stored = jsontext.encode(review)
    assert json.loads(stored)["summary"]["import"] == 1
    assert jsontext.decode(stored, Review) == review


def test_an_unfamiliar_action_is_shown_and_cannot_be_applied():
    change = resource({}, {}, actions=["melt"])
    assert "melt" in review_of(change).changes[0].reason
    plan = plan_of(change, prior_state={"format_version": "1.0", "values": {}})
    [problem] = evidence_problems(plan, refreshed=True, backend_empty=False)
    assert "action" in problem


def test_a_short_secret_is_masked_in_its_copies_but_an_everyday_one_is_not_everywhere():
    marks = {"pin": True, "user": True}
    holder = resource(
        {"pin": "x7q", "user": "admin", "echo": "admin"},
        None,
        actions=["delete"],
        before_sensitive=marks,
    )
    other = resource(None, {"pin": "x7q", "user": "admin"}, actions=["create"])
    deleted, created = review_of(holder, other).changes
    assert {row.before for row in deleted.rows} == {"(sensitive)"}
    assert outline(created.rows) == ["+ pin (sensitive)", '+ user "admin"']


def test_the_keys_of_a_sensitive_map_are_not_named():
    change = resource(
        {"data": {"k3y": "a"}},
        {"data": {"k3y": "b"}},
        after_sensitive={"data": True},
        replace_paths=[["data", "k3y"]],
    )
    assert b"k3y" not in jsontext.encode(review_of(change, resource_drift=[change]))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"tags": None, "rule": [{"ids": None}]}, {"tags": {}, "rule": [{"ids": []}], "note": ""}),
        ({"doc": '{"a": 1, "b": 2}'}, {"doc": '{"b":2,"a":1}'}),
        (
            {"policy": '{"Statement": [{"Action": ["a", "b"], "Resource": ["*"]}]}'},
            {"policy": '{"Statement": [{"Resource": "*", "Action": ["b", "a"]}]}'},
        ),
    ],
)
def test_refresh_noise_is_not_drift(before, after):
    review = review_of(resource_drift=[resource(before, after)])
    assert (review.drift, review.findings) == ([], [])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"doc": '["run", "stop"]'}, {"doc": '["stop", "run"]'}),
        ({"tags": {"a": "1"}}, {"tags": {"a": "1", "flag": ""}}),
        ({"tags": {"etag": "1"}}, {"tags": {"etag": "2"}}),
        ({"public": False}, {"public": True}),
    ],
)
def test_a_change_that_means_something_is_drift(before, after):
    assert rules(review_of(resource_drift=[resource(before, after)])) == [("drift", "review")]


def test_drift_is_overwritten_only_if_the_plan_touches_what_drifted():
    coded, edited = {"tags": {"a": "1"}, "ids": None}, {"tags": {"a": "2"}, "ids": []}
    drift = [resource(coded, edited)]

    undone = review_of(resource(edited, coded), resource_drift=drift)
    beside = review_of(resource(edited, {"tags": {"a": "2", "b": "3"}}), resource_drift=drift)

    assert rules(undone) == [("drift-overwritten", "review")]
    assert "tags.a" in undone.findings[0].message
    assert outline(undone.drift[0].rows) == ["~ tags", '  ~ a "1" -> "2"']
    assert rules(beside) == [("drift", "review")]


def test_what_a_service_changes_itself_is_a_notice_unless_the_code_sets_it():
    drift = [resource({"etag": "1"}, {"etag": "2"}, address='cloud_thing.a["x"]')]
    configured = {"address": "cloud_thing.a", "expressions": {"etag": {}}}
    configuration = {"root_module": {"resources": [configured]}}
    assert rules(review_of(resource_drift=drift)) == [("drift-computed", "notice")]
    assert rules(review_of(resource_drift=drift, configuration=configuration)) == [
        ("drift", "review")
    ]


@pytest.mark.parametrize(
    ("fields", "flags", "words"),
    [
        ({"format_version": "2.0"}, {}, "format"),
        ({"errored": None}, {}, "does not say"),
        ({"applyable": False}, {}, "cannot be applied"),
        ({"complete": False}, {}, "leaves some changes out"),
        ({"deferred_changes": [{}]}, {"targeted": True}, "leaves some changes out"),
        ({"configuration": None}, {}, "lacks"),
        ({"prior_state": {}}, {}, "prior state cannot be read"),
        ({}, {"backend_empty": False}, "no prior state"),
        ({}, {"refreshed": False}, "without a refresh"),
    ],
)
def test_weak_evidence_is_named(fields, flags, words):
    flags = {"refreshed": True, "backend_empty": True, **flags}
    [problem] = evidence_problems(plan_of(**fields), **flags)
    assert words in problem


def test_recorded_targets_excuse_an_incomplete_plan():
    plan = plan_of(complete=False)
    assert evidence_problems(plan, refreshed=True, backend_empty=True, targeted=True) == []


def test_a_plan_that_errored_or_runs_an_action_does_not_pass_for_an_empty_one():
    assert rules(review_of(errored=True)) == [("plan-errored", "review")]
    [finding] = review_of(action_invocations=[{"address": "action.t.a"}] * 2).findings
    assert (finding.rule, finding.address) == ("action-invoked", "action.t.a")
