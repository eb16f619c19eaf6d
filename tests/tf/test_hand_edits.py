"""Edits by hand that an apply has taken into the state, so that the engine reports no drift."""

import pytest

from iacportal.tf.formats import jsontext
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.drift_check import classify
from iacportal.tf.review.hand_edits import edits_after, with_edits
from iacportal.tf.review.plan_review import review_plan
from tests.tf.plans import plan_of, resource

IN_CODE = {"size": 1, "tags": None, "version": 1}
EDITED = {"size": 5, "tags": {"Team": "a"}, "version": 2}


def remembered(*plans, is_whole=False):
    edits = []
    for plan in plans:
        edits = edits_after(with_edits(plan, edits), edits, is_whole=is_whole)
    return edits


def refreshed(was=IN_CODE, now=EDITED, **change):
    return plan_of(resource_drift=[resource(was, now, **change)])


def update(now=EDITED, wanted=IN_CODE, **change):
    known = {name: value for name, value in wanted.items() if name != "version"}
    return resource(now, known, after_unknown={"version": True}, **change)


def drifted_paths(plan, edits):
    verdict = classify(with_edits(plan, edits), Scrubber())
    return [one.path for each in verdict.drifted for one in each.attributes]


def test_the_plan_that_would_undo_an_absorbed_edit_warns_however_many_came_between():
    undoing, elsewhere = plan_of(update()), plan_of(resource({}, {}, address="cloud_thing.b"))
    edits = remembered(refreshed(), elsewhere, undoing, plan_of())
    (finding,) = review_plan(with_edits(undoing, edits)).findings
    assert finding.rule == "drift-overwritten"
    assert finding.message.startswith("Someone changed size, tags")
    assert drifted_paths(undoing, edits) == ["size", 'tags["Team"]']
    assert classify(with_edits(undoing, edits), Scrubber()).unapplied == 0


def test_the_code_adopts_one_edit_at_a_time_and_its_own_changes_are_not_blamed_on_anyone():
    plan = plan_of(update(wanted={"size": 1, "tags": {"Team": "a", "New": "b"}}))
    edits = remembered(refreshed())
    assert drifted_paths(plan, edits) == ["size"]
    assert classify(with_edits(plan, edits), Scrubber()).unapplied == 1


@pytest.mark.parametrize(
    "later",
    [
        plan_of(resource(EDITED, EDITED, actions=("no-op",))),
        plan_of(update(now=IN_CODE, wanted={"size": 9})),
        plan_of(),
    ],
    ids=["adopted", "reverted, with new code since", "no longer managed"],
)
def test_an_edit_is_forgotten_once_it_is_over(later):
    edits = remembered(refreshed())
    assert drifted_paths(later, edits) == []
    assert edits_after(with_edits(later, edits), edits, is_whole=True) == []


def test_a_fresh_edit_joins_an_absorbed_one_and_a_move_loses_neither():
    now = EDITED | {"size": 6}
    moved = {"address": "cloud_thing.b", "previous_address": "cloud_thing.a"}
    plan = plan_of(update(now) | moved, resource_drift=[resource(EDITED, now) | moved])
    assert drifted_paths(plan, remembered(refreshed())) == ["size", 'tags["Team"]']
    assert {edit.address for edit in remembered(refreshed(), plan)} == {"cloud_thing.b"}


def test_an_absorbed_deletion_lasts_until_the_resource_is_back():
    gone = refreshed(now=None, actions=("delete",))
    creating = plan_of(resource(None, IN_CODE, actions=("create",)))
    (finding,) = review_plan(with_edits(creating, remembered(gone, plan_of()))).findings
    assert (finding.rule, finding.message[:14]) == ("drift-overwritten", "It was deleted")
    assert remembered(gone, plan_of(resource(IN_CODE, IN_CODE, actions=("no-op",)))) == []


def test_what_the_code_wants_stays_masked_as_drift():
    edits = remembered(refreshed({"keys": {"a": "q7"}}, {"keys": {"a": "by hand"}}))
    planned = resource({"keys": {"a": "by hand"}}, {"keys": {"a": "z9"}})
    planned["change"]["after_sensitive"] = {"keys": True}
    plan = with_edits(plan_of(planned), edits)
    (drift,) = review_plan(plan).drift
    assert b"z9" not in jsontext.encode([drift, classify(plan, Scrubber())])
