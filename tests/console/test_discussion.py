"""Comments on a run and its resources, on the pages and in the API."""

import csv
import html
import io
import re

import pytest
from django.urls import reverse

from apps.audit.models import Event
from apps.audit.services import chain_first_break
from apps.console.discussion import thread
from apps.core.actor import SERVER_SHELL as SHELL
from apps.discussions.comments import comment_add
from apps.discussions.models import Comment
from apps.discussions.threads import later_runs, talks_on
from apps.retention.deleting import stack_delete
from apps.runs.models import Run
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_set
from tests.support.api_calls import calling_as
from tests.support.batches import planned_batch
from tests.support.fleets import make_stacks
from tests.support.runs import (
    MARKUP,
    as_user,
    change,
    finish_plan,
    plan_of,
    planning,
    read,
    releases,
    reviewed,
    waiting,
    words,
)
from tests.support.states import output, state_file, store_state

ONE, TWO = "terraform_data.one", "terraform_data.two"
SECRET = "plum-orchard-4471"


def say(user, run, text, address=""):
    return comment_add(actor=user.actor, run=run, text=text, address=address)


def thread_of(cast, run):
    return calling_as(cast.viewer).listed(f"/runs/{run.pk}/comments", "text")


def at_cards(cast, run):
    page = as_user(cast.viewer).get(f"/runs/{run.pk}/").text
    places = re.findall(r'data-posts-of="([^"]+)">(.*?)data-comment-on', page, re.DOTALL)
    return {card: re.findall(r'dir="auto">(.*?)</p>', posts) for card, posts in places}


def ended(run, status, **more):
    Run.objects.filter(pk=run.pk).update(status=status, **more)
    run.refresh_from_db()


def test_a_viewer_comments_on_the_run_and_on_a_resource(cast, stack):
    run = waiting(cast, stack, [change(ONE, after={"a": 1}), change(TWO, after={"b": 2})])
    api, path = calling_as(cast.viewer), f"/runs/{run.pk}/comments"
    first = api.ok("POST", path, {"text": "\ufeff One\r\n\r\n  two\rthree \n"})
    assert (first["text"], first["author"], first["run"]) == (
        "One\n\n  two\nthree",
        "viewer",
        run.pk,
    )
    sent = as_user(cast.approver1).post(f"{path}/", {"text": "Why?", "address": TWO})
    assert sent.url == f"/runs/{run.pk}/#comment-{Comment.objects.last().pk}"
    assert api.listed(path, "address") == ["", TWO]
    assert api.listed(f"{path}?address={TWO}", "text") == ["Why?"]
    assert at_cards(cast, run) == {"resource-0": [], "resource-1": ["Why?"]}
    assert "2 comments, the latest from approver1" in read(cast.requester, f"/runs/{run.pk}/")
    assert calling_as(cast.outsider).refusal("POST", path, {"text": "Hi"}) == (404, "not_found")


def test_a_comment_on_one_of_many_like_resources_shows_at_their_card(cast, stack):
    run = reviewed(cast, stack, plan_of(*releases(6)))
    say(cast.viewer, run, "This one?", "aws_sqs_queue.jobs[4]")
    assert at_cards(cast, run) == {"resource-0": ["This one?"]}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"text": " \r\n"}, "is empty"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": "x" * 4001}, "this has 4,001"),
        ({"text": "Typed", "address": TWO}, "no change at that address"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_text(cast, stack, body, cause):
    path, client = f"/runs/{waiting(cast, stack).pk}/comments", as_user(cast.viewer)
    reply = calling_as(cast.viewer).call("POST", path, body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (422, True)
    page = client.post(f"{path}/", body)
    assert cause in words(page, 422)
    assert body["text"].replace("\0", "\ufffd") + "</textarea>" in page.text
    answer = client.post(f"{path}/", body, headers={"HX-Request": "true"})
    assert (cause in words(answer), "HX-Trigger" in answer) == (True, False)
    assert not Comment.objects.exists()


def test_a_line_break_counts_once_and_a_double_submit_adds_nothing(cast, stack):
    run, longest = waiting(cast, stack), "a\r\n" * 1999 + "bc"
    assert say(cast.viewer, run, longest) == say(cast.viewer, run, longest)
    for user in (cast.viewer, cast.admin, cast.viewer):
        say(user, run, "Yes")
    assert Comment.objects.count() == Event.objects.filter(action="comment.added").count() == 4


def test_comments_follow_a_change_through_its_plans_until_it_is_applied(cast, stack):
    other = stack_create(actor=SHELL, slug="db", environment=cast.dev, repository=stack.repository)
    say(cast.viewer, waiting(cast, other), "Elsewhere")
    first = waiting(cast, stack, [change(ONE, after={"a": 1}), change(TWO, after={"b": 2})])
    say(cast.approver1, first, "Drop this", ONE)
    say(cast.approver1, first, "Keep this", TWO)
    say(cast.viewer, finish_plan(planning(cast, stack, ref="idea")), "A preview")
    second = waiting(cast, stack, [change(TWO, after={"b": 2})])
    say(cast.requester, second, "Dropped", ONE)
    assert thread_of(cast, second) == ["Drop this", "Keep this", "Dropped"]
    assert at_cards(cast, second) == {"resource-0": ["Keep this"]}
    page = read(cast.approver2, f"/runs/{second.pk}/")
    assert f"on run {first.pk} {ONE} is no longer in the plan Drop this" in page
    assert f"The discussion goes on in run {second.pk}." in read(cast.viewer, f"/runs/{first.pk}/")

    ended(second, "applied")
    assert thread_of(cast, waiting(cast, stack)) == []
    assert len(thread_of(cast, second)) == 3
    assert (list(later_runs(first)), list(later_runs(second))) == ([second], [])


@pytest.mark.parametrize(
    ("status", "more", "carried"),
    [
        ("rejected", {}, ["First", "Second"]),
        ("failed", {}, ["First", "Second"]),
        ("no_changes", {}, []),
        ("applied", {"mode": "destroy"}, []),
        ("applied", {"mode": "refresh_only"}, ["First"]),
        ("applied", {"targets": [ONE]}, ["First"]),
    ],
)
def test_only_a_plan_that_leaves_nothing_to_do_ends_a_discussion(
    cast, stack, status, more, carried
):
    say(cast.viewer, waiting(cast, stack), "First")
    say(cast.viewer, between := waiting(cast, stack), "Second")
    ended(between, status, **more)
    assert thread_of(cast, waiting(cast, stack)) == carried


def test_previews_share_a_discussion_only_with_those_of_their_ref(cast, stack):
    for ref in ("one", "two", "one"):
        say(cast.viewer, run := finish_plan(planning(cast, stack, ref=ref)), f"On {ref}")
    assert thread_of(cast, run) == ["On one", "On one"]


def test_an_open_page_is_sent_the_thread_only_when_it_has_changed(cast, stack):
    run, client = waiting(cast, stack), as_user(cast.viewer)
    poll = re.search(r'id="discussion-poll".*? hx-get="(.*?)"', client.get(f"/runs/{run.pk}/").text)
    assert client.get(poll[1]).status_code == 204
    say(cast.admin, run, "News")
    update = client.get(poll[1])
    assert ("News" in words(update), "<textarea" in update.text) == (True, False)


def test_a_batch_shows_which_waiting_plans_are_being_discussed(
    cast, stack, django_assert_num_queries
):
    carried, settled, quiet = make_stacks(cast.prod, stack.repository, "carried settled quiet")
    say(cast.viewer, earlier := waiting(cast, carried), "Why?")
    ended(earlier, "stale")
    say(cast.viewer, applied := waiting(cast, settled), "Why?")
    ended(applied, "applied")
    batch = planned_batch(cast, [stack, carried, settled, quiet])
    runs = [member.run for member in batch.members.order_by("stack_id")]
    say(cast.approver2, runs[0], "Wait for me")
    say(cast.admin, runs[0], "And me")
    with django_assert_num_queries(1):
        assert talks_on(runs) == {runs[0].pk: (2, "admin"), runs[1].pk: (1, "viewer")}
    for path in (f"/batches/{batch.pk}/", reverse("batch", args=[runs[0].pk])):
        page = read(cast.approver1, path)
        assert "2 comments, the latest from admin" in page
        assert f"2 of these plans have a discussion: carried, {stack.slug}" in page


def test_a_long_thread_goes_on_to_a_page_of_its_own(cast, stack, monkeypatch):
    monkeypatch.setattr(thread, "MOST_SHOWN", 2)
    run = waiting(cast, stack)
    for text in ("Oldest", "Middle", "Newest"):
        say(cast.viewer, run, text)
    page = read(cast.viewer, f"/runs/{run.pk}/")
    assert ("Read 1 earlier comment" in page, "Oldest" in page) == (True, False)
    assert "Oldest" in read(cast.viewer, f"/runs/{run.pk}/comments/")


def test_text_stays_text_on_pages_and_in_the_audit_log(cast, stack):
    run = waiting(cast, stack, [change(address := f'x.y["{MARKUP}"]', after={"a": 1})])
    say(cast.viewer, run, text := f"=1+1\n{MARKUP}", address)
    client = as_user(cast.admin)
    for path in (f"/runs/{run.pk}/", f"/runs/{run.pk}/comments/", "/audit/"):
        page = client.get(path).text
        assert (html.escape(text) in page, "<img src=x" in page) == (True, False)
    sheet = client.get("/audit/events.csv?action=comment").getvalue().decode()
    [_, row] = csv.reader(io.StringIO(sheet))
    assert "=1+1" in row[-1]
    assert not any(cell.startswith("=") for cell in row)


def logged(cast, author="viewer"):
    [event] = calling_as(cast.admin).ok("GET", "/audit?action=comment.added")["events"]
    assert (event["summary"].startswith(f"{author} commented on"), chain_first_break()) == (
        True,
        None,
    )
    assert not Event.objects.filter(details_json__contains=SECRET).exists()
    return event["details"]


def test_known_secrets_are_masked_before_a_comment_is_stored(cast, stack):
    variable_set(actor=SHELL, stack=stack, name="password", value=SECRET, secret=True)
    run = waiting(cast, stack)
    store_state(run, state_file(outputs={"key": output("born-in-the-state", sensitive=True)}))
    pasted = [SECRET, "born-in-the-state", f"ghp_{'a1' * 18}", f"iacp_{'b' * 43}"]
    answer = as_user(cast.requester).post(
        f"/runs/{run.pk}/comments/", {"text": " ".join(pasted)}, headers={"HX-Request": "true"}
    )
    assert "with a secret in it masked" in words(answer)
    event = logged(cast, "requester")
    assert Comment.objects.get().text == event["text"] == " ".join(["(sensitive)"] * 4)
    assert "note" not in event


def test_a_later_secret_is_masked_in_earlier_comments(
    cast, stack, django_capture_on_commit_callbacks
):
    say(cast.requester, run := waiting(cast, stack), f"Use {SECRET} here")
    with django_capture_on_commit_callbacks(execute=True):
        variable_set(actor=SHELL, stack=stack, name="password", value=SECRET, secret=True)
    event = logged(cast, "requester")
    assert thread_of(cast, run) == [event["text"]] == ["Use (sensitive) here"]
    assert "has changed since" in event["note"]


def test_its_author_removes_a_comment_and_leaves_a_trace(cast, stack):
    comment = say(cast.viewer, waiting(cast, stack), SECRET)
    run = waiting(cast, stack)
    path = f"/runs/{run.pk}/comments/{comment.pk}"
    assert calling_as(cast.requester).refusal("DELETE", path) == (403, "forbidden")
    assert as_user(cast.viewer).post(f"{path}/remove/").status_code == 302
    calling_as(cast.admin).ok("DELETE", path)
    page = read(cast.admin, f"/runs/{run.pk}/")
    assert ("viewer removed this comment." in page, SECRET in page) == (True, False)
    assert (logged(cast)["text"], logged(cast)["note"]) == ("", "viewer has removed the text.")
    assert Event.objects.filter(action="comment.removed").count() == 1


def test_comments_go_with_their_stack(cast, stack):
    say(cast.viewer, waiting(cast, stack), "Hello")
    stack_delete(actor=cast.admin.actor, stack=stack)
    assert logged(cast)["note"] == "The comment no longer exists."
