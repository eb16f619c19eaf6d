from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.approvals.services import run_approve
from apps.core.actor import SERVER_SHELL
from apps.runs.jobs import job_abandon
from apps.runs.services import plan_request, run_discard
from apps.stacks.services.variables import variable_set
from iacportal.tf.masking.masks import UNKNOWN, Sensitive
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.changes import Dependent
from tests.support.runs import (
    MARKUP,
    applying,
    approved,
    as_user,
    change,
    fail,
    finish_plan,
    planning,
    poll_address,
    read,
    waiting,
    words,
)

TAINT = Finding("taint", "review", "terraform_data.one", "It is tainted.")


def page_of(run):
    return f"/runs/{run.pk}/"


def send(user, run, action, **fields):
    return as_user(user).post(f"/runs/{run.pk}/{action}/", {"digest": run.digest, **fields})


def status_of(run):
    run.refresh_from_db()
    return run.status


def test_each_person_is_told_what_the_run_needs_from_them(cast, stack):
    page = page_of(waiting(cast, stack))
    assert "This plan needs your approval" in read(cast.approver1, page)
    assert "Apply 0 of 2 approvals so far." in read(cast.requester, page)
    viewed = read(cast.viewer, page)
    assert "Approve This needs the approver role on web." in viewed
    assert "Can still approve: admin, approver1, approver2" in viewed
    assert "Discard" not in viewed


def test_an_administrator_is_told_why_they_cannot_approve_their_own_run(cast, stack):
    job = planning(cast, stack)
    job.run.requester = cast.admin
    run = finish_plan(job)
    assert "Approve You asked for this run" in read(cast.admin, page_of(run))
    assert "That was refused." in words(send(cast.admin, run, "approve"), 403)


def test_the_target_names_only_the_credentials_that_the_apply_gets(cast, stack):
    for name, phase in (("READ_KEY", "plan"), ("WRITE_KEY", "apply")):
        fields = {"kind": "env", "secret": True, "phase": phase, "value": "made-up-secret"}
        variable_set(actor=SERVER_SHELL, stack=stack, name=name, **fields)
    text = read(cast.approver1, page_of(waiting(cast, stack)))
    assert "State portal://web Commit c0ffee12 Credentials WRITE_KEY Changes" in text
    assert "made-up-secret" not in text


def test_the_diff_marks_what_is_unknown_sensitive_and_forcing(cast, stack):
    before = {"id": "i-1", "password": Sensitive("old-secret"), "size": "small"}
    after = {"id": UNKNOWN, "password": Sensitive("new-secret"), "size": "large"}
    replace = change("aws_instance.web", "replace", before, after, [["size"]])
    drift = change("aws_instance.db", "update", {"port": 1}, {"port": 2})
    text = read(cast.viewer, page_of(waiting(cast, stack, [replace], drift=[drift])))
    assert "1 to replace" in text
    assert 'id "i-1" → (known after apply)' in text
    assert "password (sensitive) → (sensitive)" in text
    assert 'size "small" → "large" forces replacement' in text
    assert text.index("Changed outside the code") < text.index("aws_instance.db")


def test_a_very_long_change_goes_on_to_a_page_of_its_own(cast, stack):
    attributes = {f"key{number:03}": number for number in range(200)}
    run = waiting(cast, stack, [change("terraform_data.big", after=attributes)])
    text = read(cast.viewer, page_of(run))
    assert "See all 200" in text
    assert "key199" not in text
    assert "key199" in read(cast.viewer, f"/runs/{run.pk}/changes/resource/0/")


def test_a_refused_approval_keeps_what_was_typed(cast, stack):
    drift = Finding("drift", "review", "", "It drifted.")
    run = waiting(cast, stack, findings=[TAINT, drift])
    refused = send(cast.approver1, run, "approve", acknowledge=["taint"], reason="Half done")
    assert "Acknowledge these findings to approve: drift." in words(refused, 422)
    assert "Half done</textarea>" in refused.text
    assert 'value="taint" required hx-preserve checked' in refused.text
    assert 'value="drift" required hx-preserve>' in refused.text
    assert not run.decisions.exists()


def test_an_approval_is_shown_with_its_digest_and_can_be_withdrawn(cast, stack):
    run = waiting(cast, stack, findings=[TAINT])
    send(cast.approver1, run, "approve", acknowledge=["taint"], reason="It is only a cache")
    text = read(cast.approver1, page_of(run))
    accepted = "Accepted: Tainted resource It is only a cache"
    assert f"approver1 approved {run.digest[:8]} just now {accepted}" in text
    send(cast.approver1, run, "withdraw")
    assert "0 of 2 approver1 approved" in read(cast.approver1, page_of(run))


def test_a_comment_at_the_limit_is_taken_as_a_browser_sends_it(cast, stack):
    run = waiting(cast, stack)
    assert "at most 2000" in words(send(cast.approver1, run, "approve", reason="x" * 2001), 422)
    assert send(cast.approver1, run, "approve", reason="x\r\n" * 1000).status_code == 302


def test_a_rejection_needs_a_comment_and_shows_it(cast, stack):
    run = waiting(cast, stack)
    assert "Say why" in words(send(cast.approver1, run, "reject"), 422)
    send(cast.approver1, run, "reject", reason="Wrong region")
    assert "Rejected by approver1 Wrong region Plan again" in read(cast.requester, page_of(run))


@pytest.mark.parametrize(("who", "action"), [("approver1", "approve"), ("requester", "apply")])
def test_an_old_form_is_refused_and_offers_the_newer_plan(cast, stack, who, action):
    old, new = waiting(cast, stack), waiting(cast, stack)
    refused = send(getattr(cast, who), old, action, reason="My long comment")
    assert f"Open the newer plan, run {new.pk}" in words(refused, 409)
    assert "My long comment</textarea>" in refused.text
    assert status_of(old) == "stale"


def test_opening_a_run_whose_inputs_changed_shows_it_stale(cast, stack):
    run = approved(cast, stack)
    variable_set(actor=SERVER_SHELL, stack=stack, name="size", value="large")
    text = read(cast.requester, page_of(run))
    assert "This plan is stale" in text
    assert "the stack's variables changed" in text


def test_apply_names_the_digest_that_was_shown(cast, stack):
    run = approved(cast, stack)
    assert "Apply to prod" in read(cast.requester, page_of(run))
    assert "That digest is not this run's" in words(
        send(cast.requester, run, "apply", digest="0"), 409
    )
    send(cast.requester, run, "apply")
    assert status_of(run) == "apply_queued"


def test_the_gate_is_shown_as_passed_once_the_apply_has_started(cast, stack):
    job = applying(cast, stack)
    response = as_user(cast.viewer).get(page_of(job.run))
    assert "All of this passed as the apply started" in words(response)
    assert "not met" not in response.text


def test_kill_is_offered_only_once_a_cancel_is_pending(cast, stack):
    run = applying(cast, stack).run
    assert "Kill" not in read(cast.requester, page_of(run))
    send(cast.requester, run, "cancel")
    assert "A killed apply loses" in read(cast.requester, page_of(run))
    send(cast.requester, run, "kill")
    assert "Killing the engine" in read(cast.requester, page_of(run))


def test_a_lost_apply_shows_how_far_it_came_and_the_way_on(cast, stack):
    job = applying(cast, stack)
    job.set(
        steps=[{"name": "Apply", "status": "running", "seconds": 0}],
        progress=[
            {"address": f"a.{status}", "action": "create", "status": status, "seconds": 0}
            for status in ("done", "running", "pending")
        ],
    )
    job_abandon(job=job)
    text = read(cast.requester, page_of(job.run))
    assert "a.running create: cut short a.pending create: not started" in text
    assert "Recover the stack" in text


def test_a_queued_run_names_the_one_ahead_and_can_be_canceled(cast, stack):
    first = planning(cast, stack).run
    second = plan_request(actor=cast.requester.actor, stack=stack)
    assert f"run {first.pk} goes first" in read(cast.requester, page_of(second))
    send(cast.requester, second, "cancel")
    assert "This run was canceled" in read(cast.requester, page_of(second))


def test_a_preview_says_that_it_can_never_be_applied(cast, stack):
    run = finish_plan(planning(cast, stack, ref="feature"))
    response = as_user(cast.admin).get(page_of(run))
    assert "This preview can never be applied" in words(response)
    assert "/apply/" not in response.text


def test_a_failure_shows_where_the_engine_found_it(cast, stack):
    job = planning(cast, stack)
    place = {"file": "main.tf", "line": 3, "snippet": "sise = 1"}
    job.run.diagnostics = [{"severity": "error", "summary": "Unsupported argument", **place}]
    job.run.save()
    text = read(cast.viewer, page_of(fail(job)))
    assert "Error Unsupported argument main.tf, line 3 sise = 1" in text


def test_a_poll_brings_only_what_is_new_and_stops_at_the_end(cast, stack):
    job, client = planning(cast, stack), as_user(cast.requester)
    job.run.log_chunks.create(text="first line\n")
    address = poll_address(client.get(page_of(job.run)))
    with CaptureQueriesContext(connection) as queries:
        assert client.get(address).status_code == 204
    assert len(queries) <= 8

    job.run.log_chunks.create(text="second line\n")
    update = client.get(address)
    assert words(update) == "second line"

    run = finish_plan(job)
    update = client.get(poll_address(update))
    assert "terraform_data.one" in words(update)

    run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)
    update = client.get(poll_address(update))
    assert "approver1 approved" in words(update)
    assert "terraform_data.one" not in update.text

    run_discard(actor=cast.requester.actor, run=run)
    update = client.get(poll_address(update))
    assert "Discarded by requester" in words(update, 286)
    assert "poller" not in update.text


def test_a_long_log_shows_its_end_and_is_whole_as_plain_text(cast, stack):
    run = planning(cast, stack).run
    for text in ("the start\n", "filler\n" * 40_000, "the end\n"):
        run.log_chunks.create(text=text)
    text = read(cast.viewer, page_of(run))
    assert "Lines are left out here" in text
    assert ("the start" in text, "the end" in text) == (False, True)
    assert as_user(cast.viewer).get(f"/runs/{run.pk}/log/").getvalue().startswith(b"the start\n")


def test_what_people_and_repositories_wrote_stays_text(cast, stack):
    job = planning(cast, stack, reason=MARKUP, replace=[f"a.{MARKUP}"])
    job.run.log_chunks.create(text=MARKUP)
    job.run.commit_subject = job.run.commit_author = MARKUP
    job.run.diagnostics = [dict.fromkeys(("summary", "detail", "file", "snippet"), MARKUP)]
    entry = change(MARKUP, after={MARKUP: MARKUP, "text": f"{MARKUP}\n{MARKUP}"})
    entry.dependents = [Dependent(MARKUP, MARKUP, 1, "")]
    finding = Finding(MARKUP, "review", MARKUP, f"`{MARKUP}`", MARKUP)
    run = finish_plan(job, [entry], findings=[finding])
    client = as_user(cast.admin)
    paths = [page_of(run), f"/runs/{run.pk}/live/", f"/runs/{run.pk}/changes/resource/0/"]
    paths += [f"{paths[-1]}members/", f"{page_of(run)}?{urlencode({'q': MARKUP})}"]
    responses = [client.get(path) for path in (*paths, "/", "/approvals/", "/stacks/web/")]
    send(cast.approver1, run, "reject", reason=MARKUP)
    for response in (*responses, client.get(page_of(run))):
        assert "<img src=x" not in response.text
        assert MARKUP in words(response)
