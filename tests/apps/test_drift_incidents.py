from datetime import timedelta

import pytest
from django.utils import timezone

from apps.approvals.services import run_refresh
from apps.audit.models import Event
from apps.core.errors import Conflict, Forbidden, Invalid
from apps.drift import results, services
from apps.drift.hand_edits import hand_edits_of, hand_edits_store
from apps.drift.models import IgnoreRule
from apps.drift.selectors import result_of, summaries_of, summary_of
from apps.plans.models import Change, Comparison
from apps.runs.jobs import job_abandon
from apps.runs.services import plan_request, run_cancel
from iacportal.tf.review.hand_edits import HandEdit
from tests.support.drifts import CLEAN, DELETED, QUEUE, checked, checking, edited
from tests.support.runs import fail, plan_of, planned, waiting


@pytest.fixture
def incident(cast, stack):
    checked(cast, stack, edited(delay=5))
    return stack.incidents.get()


def ignore(cast, incident, path="delay", days=30):
    return services.incident_ignore(
        actor=cast.requester.actor,
        incident=incident,
        note="The scaler sets it.",
        path=path,
        expires_at=timezone.now() + timedelta(days=days),
    )


def open_ones(stack):
    return list(stack.incidents.filter(closed_at=None))


def test_repeat_checks_update_one_incident_and_a_clean_one_closes_it(cast, stack, incident):
    checked(cast, stack, edited(delay=9))
    (again,) = open_ones(stack)
    assert (again, again.first_seen_at, again.times_seen) == (incident, incident.first_seen_at, 2)
    assert again.last_seen_at > incident.last_seen_at
    assert "delay = 9" in again.evidence.keep_hcl

    clean = checked(cast, stack, CLEAN)
    assert (open_ones(stack), summary_of(stack).status) == ([], "in_sync")
    assert not clean.changes.exists()
    with pytest.raises(Conflict, match="closed"):
        services.incident_keep(actor=cast.requester.actor, incident=incident, note="Late")
    checked(cast, stack, DELETED)
    assert stack.incidents.count() == 2


@pytest.mark.parametrize("end", [fail, lambda job: job_abandon(job=job)])
def test_a_failed_check_closes_nothing_and_a_canceled_one_does_not_hide_it(
    cast, stack, incident, end
):
    end(checking(cast, stack))
    actor = cast.requester.actor
    run_cancel(actor=actor, run=services.drift_check_request(actor=actor, stack=stack))
    summary = summary_of(stack)
    assert (summary.status, summary.outcome) == ("check_failed", "drifted")
    assert summary.open_incidents == 1


def test_standings_take_one_query(stack, django_assert_num_queries):
    with django_assert_num_queries(1):
        assert summaries_of([stack])[stack.pk].status == "unknown"


def test_old_checks_lose_their_diff_and_nothing_else(cast, stack, incident, monkeypatch):
    monkeypatch.setattr(results, "DIFFS_KEPT", 3)
    for _ in range(4):
        checked(cast, stack, edited(delay=5))
    assert stack.runs.count() == 5
    assert Change.objects.count() == 2 * 3
    assert open_ones(stack) == [incident]


def test_neither_a_check_nor_a_rule_touches_a_waiting_plan(cast, stack):
    plan = waiting(cast, stack)
    checked(cast, stack, edited(delay=5))
    ignore(cast, stack.incidents.get())
    run_refresh(plan)
    plan.refresh_from_db()
    assert plan.status == "needs_approval"
    waiting(cast, stack)
    assert Comparison.objects.get().previous == plan


def test_triage_needs_an_operator_and_a_note_and_is_audited(cast, stack, incident):
    actor = cast.requester.actor
    with pytest.raises(Forbidden):
        services.incident_dispute(actor=cast.viewer.actor, incident=incident, note="Mine")
    for note in (" \n", "x" * 1001, "a\0"):
        with pytest.raises(Invalid) as refusal:
            services.incident_revert(actor=actor, incident=incident, note=note)
        assert refusal.value.field == "note"
    with pytest.raises(Conflict, match="keep it"):
        services.incident_refresh(actor=actor, incident=incident)
    assert not stack.runs.filter(kind="plan").exists()

    services.incident_dispute(actor=actor, incident=incident, note="Two stacks have it.")
    services.incident_keep(actor=actor, incident=incident, note="It was a fix.")
    refresh = services.incident_refresh(actor=actor, incident=incident)
    assert (refresh.mode, refresh.targets) == ("refresh_only", [QUEUE])
    revert = services.incident_revert(actor=actor, incident=incident, note="It was not.")
    (incident,) = open_ones(stack)
    assert (incident.triage, incident.plan, revert.mode) == ("revert", revert, "normal")
    assert [note.triage for note in incident.notes.all()] == [
        "ownership_conflict",
        "keep",
        "revert",
    ]
    assert Event.objects.filter(action="incident.triaged").count() == 3


def test_only_someone_who_can_see_the_stack_can_own_an_incident(cast, incident):
    actor = cast.requester.actor
    with pytest.raises(Invalid, match="outsider"):
        services.incident_assign(actor=actor, incident=incident, user=cast.outsider)
    assigned = services.incident_assign(actor=actor, incident=incident, user=cast.viewer)
    assert assigned.owner_name == "viewer"


def test_a_rule_quiets_its_own_attribute_only(cast, stack, incident):
    assert "ignore_changes = [delay]" in ignore(cast, incident).hcl
    assert stack.incidents.get().resolution == "ignored"
    assert result_of(checked(cast, stack, edited(delay=6))).quieted == 1
    assert (open_ones(stack), summary_of(stack).status) == ([], "drifted")
    for other in (edited(delay=6, size=2), DELETED):
        checked(cast, stack, other)
        assert len(open_ones(stack)) == 1


@pytest.mark.parametrize("how", ["expired", "ended"])
def test_a_rule_that_is_over_stops_quieting(cast, stack, incident, how):
    rule = ignore(cast, incident)
    if how == "expired":
        IgnoreRule.objects.update(expires_at=timezone.now())
    else:
        services.ignore_rule_end(actor=cast.requester.actor, rule=rule)
    checked(cast, stack, edited(delay=5))
    assert len(open_ones(stack)) == 1


def test_there_are_no_blanket_or_endless_rules(cast, stack, incident):
    for wrong in ({"path": "*"}, {"path": ""}, {"path": "size"}, {"days": -1}, {"days": 366}):
        with pytest.raises(Invalid):
            ignore(cast, incident, **wrong)
    checked(cast, stack, DELETED)
    with pytest.raises(Invalid, match="gone"):
        ignore(cast, incident)
    assert not IgnoreRule.objects.exists()
    assert not incident.notes.exists()


def test_an_incident_follows_its_resource_to_a_new_address(cast, stack, incident):
    moved, was, now = "aws_sqs_queue.work", {"delay": 0}, {"delay": 5}
    found, answer = (
        planned(moved, "update", *sides) | {"previous_address": QUEUE}
        for sides in ((was, now), (now, was))
    )
    checked(cast, stack, plan_of(answer, resource_drift=[found]))
    assert [(each.pk, each.address) for each in open_ones(stack)] == [(incident.pk, moved)]


def test_incidents_stand_in_for_a_missing_record_and_no_preview_writes_one(cast, stack, incident):
    hand_edits_store(plan_request(actor=cast.requester.actor, stack=stack, ref="other"), [])
    assert hand_edits_of(stack) == [HandEdit(QUEUE, ("delay",))]
    hand_edits_store(incident.run, [])
    assert hand_edits_of(stack) == []
