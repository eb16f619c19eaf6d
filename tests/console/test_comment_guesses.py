"""Masking a comment must not answer guesses at a secret, for those who may not plan."""

import pytest

from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.discussions.models import Comment
from apps.stacks.services.variables import variable_set
from tests.support.api_calls import calling_as
from tests.support.orders import in_hours
from tests.support.runs import as_user, read, waiting, words

SECRET, WITHHELD = "winter-2031", "(sensitive)"
GUESSES = f"summer-2031 {SECRET} spring-2031"
PAUSED = (409, "too_many_comments")


@pytest.fixture
def path(cast, stack):
    variable_set(actor=SHELL, stack=stack, name="password", value=SECRET, secret=True)
    variable_set(actor=SHELL, stack=stack, name="stage", value="production", secret=True)
    return f"/runs/{waiting(cast, stack).pk}/comments"


def said(user, path, text):
    return calling_as(user).ok("POST", path, {"text": text})["text"]


def refused(user, path, text):
    return calling_as(user).refusal("POST", path, {"text": text})


@pytest.mark.parametrize("role", ["viewer", "approver1"])
def test_nobody_sees_which_guess_was_right(cast, path, role):
    author = getattr(cast, role)
    assert said(author, path, GUESSES) == WITHHELD
    for page in (f"{path}/", "/audit/"):
        assert "-2031" not in read(cast.admin, page)
    assert "Withheld" in read(author, f"{path}/")
    assert Event.objects.filter(action="comment.withheld").count() == 1


def test_whoever_may_plan_keeps_the_rest_of_the_text_and_has_no_limit(cast, path):
    for number in range(4):
        text = said(cast.requester, path, f"{GUESSES} {str(number) * 3900}")
        assert text.startswith("summer-2031 (sensitive) spring-2031")


@pytest.mark.parametrize("then", [SECRET, "summer-2031", WITHHELD])
def test_a_hit_cannot_be_narrowed_down(cast, path, then):
    said(cast.viewer, path, GUESSES)
    assert refused(cast.viewer, path, then) == PAUSED


def test_only_an_administrator_ends_the_pause_early(cast, path):
    said(cast.viewer, path, GUESSES)
    comment = f"{path}/{Comment.objects.get().pk}"
    assert calling_as(cast.viewer).refusal("DELETE", comment) == (403, "forbidden")
    calling_as(cast.admin).ok("DELETE", comment)
    assert said(cast.viewer, path, "Sorry") == "Sorry"


def test_a_hit_does_not_pass_for_a_repeat(cast, path):
    for text in (WITHHELD, SECRET):
        said(cast.viewer, path, text)
    assert Event.objects.filter(action="comment.withheld").count() == 1


@pytest.mark.parametrize("shape", ["{}", "ghp_{}"], ids=["removed", "stored alike"])
def test_wrong_guesses_run_out_for_a_day(cast, path, time_machine, shape):
    for digit in "123":
        said(cast.viewer, path, shape.format(digit * 3990))
        if shape == "{}":
            calling_as(cast.viewer).ok("DELETE", f"{path}/{Comment.objects.last().pk}")
    assert refused(cast.viewer, path, "4" * 100) == refused(cast.viewer, path, SECRET) == PAUSED
    page = as_user(cast.viewer).post(f"{path}/", {"text": "Typed"})
    assert ("12,000 characters" in words(page, 409), "Typed</textarea>" in page.text) == (
        True,
        True,
    )
    time_machine.move_to(in_hours(25))
    assert said(cast.viewer, path, "Hello") == "Hello"


def test_an_everyday_word_is_not_given_away_by_masking_it(cast, path):
    assert said(cast.approver1, path, "Is this production?") == "Is this production?"


def test_guesses_that_were_planted_before_the_secret_show_nothing_either(
    cast, stack, django_capture_on_commit_callbacks
):
    said(cast.viewer, f"/runs/{waiting(cast, stack).pk}/comments", GUESSES)
    with django_capture_on_commit_callbacks(execute=True):
        variable_set(actor=SHELL, stack=stack, name="password", value=SECRET, secret=True)
    assert Comment.objects.get().text == WITHHELD
    assert Event.objects.filter(action="comment.withheld").count() == 1
