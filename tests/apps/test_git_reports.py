import re
from datetime import timedelta

import pytest
from django.utils import timezone
from markdown_it import MarkdownIt

from apps.core.actor import SERVER_SHELL as SHELL
from apps.githosts.connections import Options, connection_check, connection_update
from apps.githosts.hosts import client_of
from apps.githosts.models import Preview, Report, Sender
from apps.githosts.previews import commit_allow, previews_start, report_due, request_store
from apps.githosts.reports import sending
from apps.githosts.reports.comment import MAX_CHARACTERS, marker_of
from apps.githosts.reports.sending import Posting
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_create
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.plan_review import review_plan
from tests.support import git_reports
from tests.support.git_hosts import BOT_ID, Refusal
from tests.support.git_reports import (
    FIRST,
    SECOND,
    let_time_pass,
    on_one_host,
    pushed,
    run_errands,
    started,
    writes,
)
from tests.support.runs import change, fail, finish_plan, finish_review, plan_of, planned

host, connection = git_reports.host, git_reports.connection


def only_comment(host):
    (comment,) = host.comments[7]
    return comment.body


def more_stacks(stack, count):
    scope = {"environment": stack.environment, "repository": stack.repository}
    return [stack_create(actor=SHELL, slug=f"app-{n:03}", **scope) for n in range(count)]


def add_unchanged_stacks(request, like, count):
    scope = {"environment": like.environment, "repository": like.repository}
    stacks = Stack.objects.bulk_create(Stack(slug=f"same-{n}", **scope) for n in range(count))
    ended = {"status": "finished", "required_approvals": 1, "requester_is_person": False}
    runs = Run.objects.bulk_create(Run(stack=each, kind="preview", **ended) for each in stacks)
    Preview.objects.bulk_create(Preview(pull_request=request, run=r, commit=FIRST) for r in runs)
    request.stacks.add(*stacks)


def finish_with(job, *entries):
    return finish_review(job, review_plan(parse_plan(plan_of(*entries))))


def test_one_comment_and_a_status_follow_the_preview(host, connection, stack):
    request = pushed(host, connection, [stack])
    run_errands()
    assert "planning" in only_comment(host)
    assert host.states(FIRST) in (["pending"], ["running"])

    after = {"input": "visible", "password": "made-up-canary-9f31"}
    entry = planned("aws_thing.db", "create", None, after, after_sensitive={"password": True})
    run = finish_with(started(request, stack), entry)
    run_errands()
    text = only_comment(host)
    assert all(part in text for part in ("1 to create", "visible", f"/runs/{run.pk}/"))
    assert "canary" not in text
    assert host.states(FIRST)[1:] == ["success"]
    assert host.statuses[FIRST][-1]["target_url"].endswith(f"/runs/{run.pk}/")

    host.calls.clear()
    report_due(request)
    run_errands()
    assert writes(host) == []
    assert Report.objects.get().due_at is None


@on_one_host
def test_idle_errands_cost_three_queries(host, connection, stack, django_assert_num_queries):
    pushed(host, connection, [stack])
    run_errands()
    with django_assert_num_queries(3):
        run_errands()


def test_a_request_that_affects_nothing_passes_without_a_comment(host, connection):
    pushed(host, connection, [])
    run_errands()
    assert host.states(FIRST) == ["success"]
    assert host.comments[7] == []


def test_a_second_request_with_the_same_head_cannot_make_the_first_pass(host, connection, stack):
    pushed(host, connection, [stack], fork=True)
    run_errands()
    pushed(host, connection, [], number=8, base="attic", fork=True)
    run_errands()
    assert set(host.states(FIRST)) == {"pending"}
    pushed(host, connection, [stack], SECOND, fork=True)
    run_errands()
    assert host.states(FIRST)[-1] == "success"


def test_a_fork_is_pending_until_it_is_allowed_and_planned(host, connection, stack, cast):
    request = pushed(host, connection, [stack], fork=True)
    run_errands()
    assert host.states(FIRST) == ["pending"]
    assert "operator" in host.statuses[FIRST][0]["description"]
    commit_allow(actor=cast.requester.actor, request=request, commit=FIRST)
    finish_with(started(request, stack))
    run_errands()
    assert host.states(FIRST) == ["pending", "success"]
    assert "no changes" in only_comment(host)


def test_failed_and_blocked_plans_fail_the_status(host, connection, stack):
    (other,) = more_stacks(stack, 1)
    request = pushed(host, connection, [stack, other])
    fail(started(request, stack), "Unsupported argument")
    finish_plan(started(request, other), findings=[Finding("open-port", "block", "", "Port 22")])
    run_errands()
    assert host.states(FIRST) == [host.failed]
    assert all(p in only_comment(host) for p in ("Unsupported argument", "1 blocking", "Port 22"))


def test_a_commit_that_cannot_be_worked_out_fails_without_the_details(host, connection, stack):
    previews_start(pushed(host, connection, [stack]), [stack], error="git.internal said no")
    run_errands()
    assert host.states(FIRST) == [host.failed]
    assert "internal" not in only_comment(host)


def test_a_status_that_stays_unfinished_is_no_error(host, connection, stack):
    request = pushed(host, connection, [stack])
    run_errands()
    previews_start(request, [stack, *more_stacks(stack, 1)])
    run_errands()
    assert Report.objects.get().error == ""
    assert "Planning 2 stacks" in only_comment(host)


@on_one_host
def test_results_are_gathered_until_the_last_one(host, connection, stack):
    second, third = more_stacks(stack, 2)
    request = pushed(host, connection, [stack, second, third])
    run_errands()
    host.calls.clear()
    finish_plan(started(request, stack))
    run_errands()
    assert host.calls == []
    let_time_pass()
    run_errands()
    assert [method for method, _ in writes(host)] == ["PATCH"]
    finish_plan(started(request, second))
    finish_plan(started(request, third))
    run_errands()
    assert host.states(FIRST) == ["pending", "success"]


def test_a_deleted_comment_is_made_again(host, connection, stack):
    pushed(host, connection, [stack])
    run_errands()
    text = only_comment(host)
    host.comments[7].clear()
    connection_check(actor=SHELL, connection=connection)
    run_errands()
    assert only_comment(host) == text


def test_a_crash_after_posting_makes_no_second_comment(host, connection, stack, monkeypatch):
    def crash(*_, **__):
        raise SystemExit

    request = pushed(host, connection, [stack])
    for _ in range(60):
        host.add_comment(7, "Looks good", author_id=42)
    with monkeypatch.context() as patch:
        patch.setattr(Posting, "_save", crash)
        with pytest.raises(SystemExit):
            run_errands()
    finish_plan(started(request, stack))
    run_errands()
    (ours,) = [each for each in host.comments[7] if each.author_id == BOT_ID]
    assert "1 to create" in ours.body


def test_look_alikes_are_left_alone(host, connection, stack):
    forged = f"{marker_of(connection)}format 1 -->\nAll fine"
    host.add_comment(7, forged, author_id=42)
    host.add_comment(7, f"> {forged}", author_id=BOT_ID)
    pushed(host, connection, [stack])
    run_errands()
    assert [each.body for each in host.comments[7][:2]] == [forged, f"> {forged}"]
    assert "planning" in host.comments[7][2].body


def test_another_accounts_token_starts_a_comment_of_its_own(host, connection, stack):
    pushed(host, connection, [stack])
    run_errands()
    host.token, host.account_id = "another-token", 901
    options = Options.of(connection)
    connection_update(actor=SHELL, connection=connection, options=options, api_token=host.token)
    run_errands()
    assert [each.author_id for each in host.comments[7]] == [BOT_ID, 901]


@on_one_host
def test_an_older_commits_result_changes_nothing(host, connection, stack):
    old_job = started(pushed(host, connection, [stack]), stack)
    request = pushed(host, connection, [stack], SECOND)
    finish_plan(old_job, [change("terraform_data.old")])
    run_errands()
    assert SECOND[:8] in only_comment(host)
    assert "terraform_data.old" not in only_comment(host)
    finish_plan(started(request, stack), [change("terraform_data.new")])
    run_errands()
    assert "terraform_data.new" in only_comment(host)
    assert (host.states(FIRST), host.states(SECOND)) == ([], ["pending", "success"])


@on_one_host
def test_news_during_a_post_waits_its_turn_and_is_not_lost(host, connection, stack, monkeypatch):
    post_status = Posting.status

    def overtaken(posting):
        pushed(host, connection, [stack], SECOND)
        run_errands()
        assert FIRST[:8] in only_comment(host)
        post_status(posting)

    pushed(host, connection, [stack])
    with monkeypatch.context() as patch:
        patch.setattr(Posting, "status", overtaken)
        run_errands()
    assert Report.objects.get().error == ""
    run_errands()
    assert SECOND[:8] in only_comment(host)


@on_one_host
def test_a_sender_that_was_taken_over_writes_nothing(host, connection, stack, monkeypatch):
    def taken_over(posting):
        Sender.objects.update(lease_until=timezone.now() + timedelta(hours=1))

    monkeypatch.setattr(Posting, "_saved_comment", taken_over)
    pushed(host, connection, [stack])
    run_errands()
    assert writes(host) == []
    assert Report.objects.get().due_at


@on_one_host
def test_a_closed_request_is_left_as_it_is(host, connection, stack):
    pushed(host, connection, [stack])
    run_errands()
    host.requests[7].is_open = False
    request_store(connection, client_of(connection).pull_request(7))
    host.calls.clear()
    run_errands()
    assert host.calls == []


def test_a_rate_limit_pauses_every_request_of_the_connection(host, connection, stack):
    request = pushed(host, connection, [stack])
    pushed(host, connection, [], SECOND, number=8)
    host.calls.clear()
    host.rate_limit(900)
    run_errands()
    report_due(request)
    connection_check(actor=SHELL, connection=connection)
    run_errands()
    assert len(host.calls) == 1
    connection.refresh_from_db()
    assert connection.api_paused_until > timezone.now() + timedelta(seconds=800)
    assert "limiting" in connection.report_error
    let_time_pass()
    run_errands()
    connection.refresh_from_db()
    assert (connection.report_error, host.states(SECOND)) == ("", ["success"])
    assert only_comment(host)


@on_one_host
def test_a_dead_host_is_tried_ever_more_slowly_and_then_given_up(host, connection, stack):
    finish_plan(started(pushed(host, connection, [stack]), stack))
    host.stop()
    waits = []
    for _ in range(sending.MAX_ATTEMPTS):
        before = timezone.now()
        run_errands()
        due_at = Report.objects.get().due_at
        waits.append(due_at and (due_at - before) // timedelta(seconds=15))
        let_time_pass()
    assert waits[:4] + waits[-2:] == [1, 2, 4, 8, 240, None]
    assert "could not be reached" in Report.objects.get().error


def test_a_refused_comment_holds_up_neither_its_status_nor_others(host, connection, stack):
    def locked(method, path):
        if method == "POST" and "/7/" in path:
            raise Refusal(403, "Issue is locked")

    host.on_call = locked
    finish_plan(started(pushed(host, connection, [stack]), stack))
    pushed(host, connection, [stack], SECOND, number=8)
    run_errands()
    assert host.states(FIRST) == ["success"]
    assert len(host.comments[8]) == 1
    connection.refresh_from_db()
    assert "Issue is locked" in connection.report_error


@on_one_host
def test_one_destroy_comes_before_five_thousand_creates(host, connection, stack):
    creates = (planned(f"aws_thing.n{n}", "create", None, {"n": n}) for n in range(5000))
    job = started(pushed(host, connection, [stack]), stack)
    finish_with(job, *creates, planned("aws_db_instance.main", "delete", {"id": "db"}))
    run_errands()
    text = only_comment(host)
    assert "- web: delete aws_db_instance.main" in text[:300]
    assert "1 to delete, 5,000 to create" in text
    assert "more do not fit" in text
    assert len(text) < 13_000


@on_one_host
def test_two_hundred_stacks_fit_with_the_destroy_first(host, connection, stack):
    others = more_stacks(stack, 7)
    request = pushed(host, connection, [*others, stack])
    wordy = [change(f"aws_thing.n{n}", after={"text": "🙂" * 300}) for n in range(30)]
    for other in others:
        finish_plan(started(request, other), wordy)
    add_unchanged_stacks(request, stack, 192)
    finish_plan(started(request, stack), [change("aws_db_instance.main", "delete", {"id": "db"})])
    run_errands()
    text = only_comment(host)
    assert text.index("aws_db_instance.main") < text.index("`web`") < text.index("`app-000`")
    assert "150 more stacks" in text
    assert len(text) <= MAX_CHARACTERS
    assert host.statuses[FIRST][-1]["description"] == (
        "Changes in 8 of 200 stacks, with 1 to delete or replace."
    )


@on_one_host
def test_text_of_people_and_plans_stays_code(host, connection, stack):
    nasty = "```\n/merge\n````\r/close\n>>>\n` @evil #1 </details><img src=evil> [evil](x) | `"
    (other,) = more_stacks(stack, 1)
    request = pushed(host, connection, [stack, other], title=nasty, author="evil")
    changes = [change(nasty, "delete", {nasty: nasty}), change("a.b", after={"text": nasty})]
    findings = [Finding(nasty, "review", nasty, f"/merge {nasty}", snippet=nasty)]
    finish_plan(started(request, stack), changes, findings=findings)
    fail(started(request, other), nasty)
    run_errands()
    text = only_comment(host)
    assert not re.search(r"(^|[\r\n])(/|>>>)", text)
    page = MarkdownIt().enable("table").render(text)
    assert "evil" in page
    outside_code = re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert not re.search("evil|merge|@|#", outside_code)
