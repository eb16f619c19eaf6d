"""A requester asks named approvers to look."""

import pytest

from apps.accounts.models import Role, User
from apps.approvals.services import run_approve
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.discussions.models import ReviewRequest
from apps.runs.services import plan_request
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create
from tests.support.api_calls import calling_as
from tests.support.cast import make_user
from tests.support.runs import approved, as_user, claim, finish_plan, read, waiting, words


def test_an_asked_approver_finds_the_run_first_until_they_decide(cast, stack):
    place = {"environment": cast.prod, "repository": stack.repository}
    stacks = [stack_create(actor=SHELL, slug=slug, **place) for slug in ("before", "after")]
    _, run, _ = (waiting(cast, each) for each in (stacks[0], stack, stacks[1]))
    page, api = f"/runs/{run.pk}/", calling_as(cast.approver1)
    assert "Ask for a review" in read(cast.requester, page)
    assert "Ask for a review" not in read(cast.admin, page)
    for _ in range(2):
        as_user(cast.requester).post(f"{page}review-requests/", {"approvers": ["Approver1"]})
    assert Event.objects.get(action="review.requested").details == {"approvers": ["approver1"]}
    assert "Asked to review: approver1" in read(cast.requester, page)
    assert "requester asked you to review this." in read(cast.approver1, page)
    for path in ("/", "/approvals/"):
        first_row = read(cast.approver1, path).partition("Changes Requested ")[2]
        assert first_row.startswith(f"#{run.pk} Plan requester asked you")
        assert "asked you" not in read(cast.approver2, path)
    assert api.listed("/me/review-requests", "run") == [run.pk]

    assert run_approve(actor=cast.approver1.actor, run=run, digest=run.digest).is_waiting
    assert all("asked you" not in read(cast.approver1, path) for path in ("/", "/approvals/", page))
    assert api.ok("GET", "/me/review-requests") == []


def test_a_request_reserves_nothing(cast, stack):
    run = waiting(cast, stack)
    body = {"approvers": ["admin"]}
    [asked] = calling_as(cast.requester).ok("POST", f"/runs/{run.pk}/review-requests", body)
    assert (asked["approver"], asked["asked_by"]) == ("admin", "requester")
    for approver, status in ((cast.approver1, "needs_approval"), (cast.approver2, "approved")):
        assert run_approve(actor=approver.actor, run=run, digest=run.digest).status == status
    assert "asked you" not in read(cast.admin, "/approvals/")


@pytest.mark.parametrize("name", ["requester", "viewer", "nobody", "robot", "left", "approver1"])
def test_only_someone_whose_approval_would_count_can_be_asked(cast, stack, name):
    scoped_grant_create(actor=SHELL, role=Role.APPROVER, scope=stack, user=cast.requester)
    make_user("robot", Role.ADMIN, is_service=True)
    User.objects.filter(pk=make_user("left", Role.APPROVER).pk).update(is_active=False)
    run = waiting(cast, stack)
    run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)
    path, body = f"/runs/{run.pk}/review-requests", {"approvers": ["approver2", name]}
    assert calling_as(cast.requester).refusal("POST", path, body) == (422, "invalid")
    page = as_user(cast.requester).post(f"{path}/", body)
    assert f"“{name}” cannot approve this run" in words(page, 422)
    assert "You can ask admin, approver2." in words(page, 422)
    assert 'value="approver2" checked' in page.text
    assert not ReviewRequest.objects.exists()


def test_who_asks_and_when(cast, stack):
    def refusal(user, run, names=("approver1",)):
        body = {"approvers": names}
        return calling_as(user).refusal("POST", f"/runs/{run.pk}/review-requests", body)

    assert refusal(cast.requester, approved(cast, stack)) == (409, "wrong_status")
    assert refusal(cast.admin, run := waiting(cast, stack)) == (403, "forbidden")
    assert refusal(cast.requester, run, []) == (422, "invalid")
    robot = make_user("robot", Role.OPERATOR, is_service=True)
    run = finish_plan(claim(plan_request(actor=robot.actor, stack=stack)))
    assert refusal(cast.viewer, run) == (403, "forbidden")
    body = {"approvers": ["approver1"]}
    assert calling_as(cast.requester).ok("POST", f"/runs/{run.pk}/review-requests", body)
