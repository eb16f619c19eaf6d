"""Setting `promoted_from`, and seeing the chain, on the pages and in the API."""

import pytest

from apps.accounts.models import Role
from apps.approvals.services import run_approve, run_refresh
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Invalid
from apps.stacks.services.promotion import UNSEEN_STACK
from apps.stacks.services.stacks import stack_set_archived
from tests.support.fleets import api_as, let, make_stacks
from tests.support.html_forms import form_in
from tests.support.promotions import ahead, applied, promote, unchanged
from tests.support.runs import approved, as_user, read, words


@pytest.fixture
def first(cast, repository):
    return make_stacks(cast.dev, repository, "trial")[0]


@pytest.fixture
def web(stack, first):
    return promote(stack, first)


def save_form(user, **changes):
    client, path = as_user(user), "/stacks/web/settings/"
    return client.post(path, form_in(client.get(path), having="branch") | changes)


def test_it_is_set_cleared_and_audited(cast, stack, first):
    call = api_as(cast.admin)
    assert (
        save_form(cast.admin, promoted_from="trial", documentation_paths="*.png").status_code == 302
    )
    for path in ("/stacks/web", "/stacks/web/settings"):
        found = call("GET", path).json()
        assert (found["promoted_from"], found["documentation_paths"]) == ("trial", ["*.png"])
    assert "Promoted from trial" in read(cast.viewer, "/stacks/web/settings/")

    assert call("PATCH", "/stacks/web/settings", promoted_from=None).json()["promoted_from"] is None
    changed = Event.objects.filter(action="stack.changed").last()
    assert changed.details == {"promoted_from": {"before": "trial", "after": None}}
    new = {"slug": "late", "environment": "prod", "repository": "infra", "promoted_from": "web"}
    assert call("POST", "/stacks", **new).json()["promoted_from"] == "web"


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("trial", "from itself"),
        ("late", "loop: trial → web → late → trial."),
        ("absent", "no stack named absent"),
        ("retired", "is archived"),
        (UNSEEN_STACK, "no stack named"),
    ],
)
def test_a_chain_that_cannot_work_is_refused(cast, repository, web, first, name, refusal):
    late, retired = make_stacks(cast.prod, repository, "late retired")
    promote(late, web)
    stack_set_archived(actor=SERVER_SHELL, stack=retired, archived=True)
    events = Event.objects.filter(action="stack.changed").count()

    reply = api_as(cast.admin)("PATCH", "/stacks/trial/settings", promoted_from=name)
    assert reply.status_code == 422
    assert refusal in reply.json()["detail"]
    first.refresh_from_db()
    assert first.promoted_from is None
    assert Event.objects.filter(action="stack.changed").count() == events


def test_setting_it_makes_a_waiting_plan_stale(cast, stack, first):
    run = approved(cast, stack)
    promote(stack, first)
    run.refresh_from_db()

    assert "the stack that it is promoted from changed" in run_refresh(run).error


def test_the_first_stack_can_be_archived_but_not_deleted(cast, web, first):
    refusal = api_as(cast.admin)("DELETE", "/stacks/trial").json()
    assert (refusal["code"], "goes before web" in refusal["detail"]) == ("goes_first", True)

    page = as_user(cast.admin).post("/stacks/trial/settings/archive/", follow=True)
    assert "Other stacks are promoted from trial" in words(page)
    assert save_form(cast.admin, description="Still after it").status_code == 302
    assert "trial dev Archived" in read(cast.viewer, "/stacks/web/")

    ahead(cast, web, "new")
    for slug in ("web", "trial"):
        assert api_as(cast.admin)("DELETE", f"/stacks/{slug}").status_code == 204


def test_a_stack_is_not_named_to_those_who_cannot_see_it(cast, web, first):
    run = ahead(cast, web, "new")
    applied(cast, first, "new")
    let(cast.outsider, web, role=Role.ADMIN)
    client, call = as_user(cast.outsider), api_as(cast.outsider)

    for path in ("/stacks/web/", "/stacks/web/settings/", f"/runs/{run.pk}/", "/audit/"):
        page = client.get(path).text
        assert "trial" not in page, path
        assert "a stack that you cannot see" in page, path
    below = ("", "/web", "/web/settings", "/web/promotion")
    for path in (*(f"/stacks{each}" for each in below), f"/runs/{run.pk}/promotion", "/audit"):
        answer = call("GET", path).text
        assert "trial" not in answer, path
        assert "a stack that you cannot see" in answer, path

    assert save_form(cast.outsider, description="Kept").status_code == 302
    assert call("PATCH", "/stacks/web/settings", promoted_from=UNSEEN_STACK).status_code == 200
    assert call("PATCH", "/stacks/web/settings", promoted_from="trial").status_code == 422
    web.refresh_from_db()
    assert web.promoted_from == first

    let(cast.outsider, first)
    web.grants.all().delete()
    assert call("GET", "/stacks/trial/promotion").json() == []


def test_every_stack_shows_those_before_and_after_it(cast, repository, web, first):
    late, beside, _ = make_stacks(cast.prod, repository, "late beside alone")
    promote(late, web)
    promote(beside, first)
    old, run = applied(cast, first, "old"), ahead(cast, web, "new")

    def chain(slug):
        return api_as(cast.viewer)("GET", f"/stacks/{slug}/promotion").json()

    assert [each["stack"] for each in chain("trial")] == ["trial", "beside", "web", "late"]
    one, two, three = chain("late")
    assert (one["applied"]["run"], one["verification"], one["plan"]) == (old.pk, "verified", None)
    assert (two["plan"]["run"], two["status"], two["promoted_from"]) == (run.pk, "ahead", "trial")
    assert (three["applied"], three["status"]) == (None, None)
    assert chain("alone") == []
    for slug in ("trial", "web"):
        assert "ahead of trial" in read(cast.viewer, f"/stacks/{slug}/")


@pytest.mark.parametrize("catch_up", [applied, unchanged])
def test_catching_up_is_shown_and_asks_no_less_of_approvers(cast, web, first, catch_up):
    run = ahead(cast, web, "new")

    def standing():
        return api_as(cast.viewer)("GET", f"/runs/{run.pk}/promotion").json()

    applied(cast, first, "new", "failed")
    applied(cast, first, "other")
    assert standing() == {"promoted_from": "trial", "status": "ahead", "verified_in": None}
    assert "This plan is ahead of trial" in read(cast.approver1, f"/runs/{run.pk}/")

    proof = catch_up(cast, first, "new")
    assert (standing()["status"], standing()["verified_in"]) == ("caught_up", proof.pk)
    page = read(cast.approver1, f"/runs/{run.pk}/")
    assert f"has since verified the code that they share, in run {proof.pk}" in page
    with pytest.raises(Invalid, match="not-promoted"):
        run_approve(actor=cast.approver1.actor, run=run, digest=run.digest, reason="It is done.")
