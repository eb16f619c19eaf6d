"""Ordering an apply from the pages, and what approvers are told of it."""

from datetime import UTC, datetime

from apps.approvals.models import ApplyOrder
from apps.audit.models import Event
from tests.support.html_forms import form_in
from tests.support.orders import approve, freeze, in_hours, looked_at, order, set_applying
from tests.support.runs import approved, as_user, poll_address, read, waiting, words

WARNING = "The last approval applies it to prod"


def test_the_setting_is_edited_and_audited(cast):
    client, path = as_user(cast.admin), f"/admin/environments/{cast.prod.pk}/"
    typed = form_in(client.get(path), having="slug")
    assert client.post(path, typed | {"apply_when_approved": "on"}).status_code == 302
    changed = Event.objects.get(action="environment.changed").details
    assert changed == {"apply_when_approved": {"before": False, "after": True}}


def test_approvers_are_told_until_an_operator_opts_out(cast, stack):
    run, approver = waiting(cast, stack), as_user(cast.approver1)
    page = approver.get(f"/runs/{run.pk}/")
    assert WARNING not in words(page)
    set_applying(cast.prod)
    assert WARNING in words(approver.get(poll_address(page)))
    as_user(cast.requester).post(f"/runs/{run.pk}/order/cancel/")
    said = read(cast.approver1, f"/runs/{run.pk}/")
    assert WARNING not in said
    assert "requester chose that it waits for an operator" in said


def test_the_plan_form_takes_the_choice_and_an_empty_box_makes_none(cast, stack):
    client = as_user(cast.requester)
    client.post("/stacks/web/plan/", {"mode": "normal"})
    assert not ApplyOrder.objects.exists()
    client.post("/stacks/web/plan/", {"mode": "normal", "apply_when_approved": "on"})
    assert ApplyOrder.objects.get().is_pending


def test_one_click_schedules_it_for_the_end_of_the_freeze(cast, stack, time_machine):
    run, client, end = approved(cast, stack), as_user(cast.requester), in_hours(5)
    freeze(cast.prod, ends_at=end)
    typed = form_in(client.get(f"/runs/{run.pk}/"), having="not_before")
    assert "scheduled for" in words(client.post(f"/runs/{run.pk}/order/", typed, follow=True))
    time_machine.move_to(end)
    assert looked_at(run).status == "apply_queued"


def test_a_typed_time_is_in_the_zone_that_the_page_names(cast, stack, settings, time_machine):
    time_machine.move_to(datetime(2031, 7, 1, 10, tzinfo=UTC))
    settings.TIME_ZONE = "Europe/Paris"
    run, client = approved(cast, stack), as_user(cast.requester)
    page = client.get(f"/runs/{run.pk}/")
    assert "Not before, in Europe/Paris" in words(page)

    def schedule(time):
        typed = form_in(page, having="timed") | {"not_before": time}
        return client.post(f"/runs/{run.pk}/order/", typed, follow=True)

    assert "required" in words(schedule(""), 422)
    assert "That time has passed" in words(schedule("2031-07-01T11:00"), 422)
    too_late = schedule("2031-07-09T11:00")
    assert "This plan expires first" in words(too_late, 422)
    assert 'value="2031-07-09T11:00"' in too_late.text
    assert "scheduled for 1 Jul, 14:00 CEST" in words(schedule("2031-07-01T14:00"))
    assert ApplyOrder.objects.get().not_before == datetime(2031, 7, 1, 12, tzinfo=UTC)


def test_the_page_foresees_a_freeze_and_then_says_why_nothing_started(cast, stack):
    run = order(cast.requester, waiting(cast, stack), apply_when_approved=True)
    freeze(cast.prod, ends_at=in_hours(1))
    assert "a freeze would stop it" in read(cast.approver1, f"/runs/{run.pk}/")
    approve(run, cast.approver1, cast.approver2)
    said = read(cast.viewer, f"/runs/{looked_at(run).pk}/")
    assert "It was not applied as ordered" in said
    assert "Year end" in said
