"""One administrator is never two people, whatever tokens, links and accounts they make."""

from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from django.test import Client
from django.urls import reverse

from apps.accounts.models import Role, User
from apps.accounts.passwords import password_token_create
from apps.accounts.services import global_grant_create, user_create
from apps.accounts.tokens import token_issue
from apps.approvals.confirming import account_confirm
from apps.approvals.emergencies import emergency_review
from apps.approvals.quorum import quorum_of
from apps.approvals.services import apply_request, run_approve
from apps.approvals.starting import apply_start
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Forbidden
from apps.notifications.audience import user_ids_for
from apps.notifications.models import Topic
from apps.plans.models import SealedPlan
from apps.runs.models import Job, Run
from apps.runs.services import plan_request
from apps.signon.authenticators import authenticator_reset
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create
from iacportal.cli.admin import confirm
from tests.support.api_calls import Caller, calling_as
from tests.support.cast import make_user
from tests.support.html_forms import form_in
from tests.support.runs import applying, as_user, claim, fail, finish_plan, read, waiting, words
from tests.support.sign_on import enrol, is_signed_in
from tests.support.states import state_file, store_state

CHOSEN = "a password of their choice"
UNCONFIRMED = (403, "unconfirmed_account")


@pytest.fixture
def in_use(cast, repository):
    """The portal has made its first apply."""
    first = stack_create(actor=SHELL, slug="first", environment=cast.prod, repository=repository)
    applying(cast, first)


@pytest.fixture
def admin(cast):
    return calling_as(cast.admin)


def token_by(maker, user):
    return Caller(token_issue(actor=maker.actor, user=user, name="made")[1])


def link_for(user, by):
    return urlsplit(by.ok("POST", f"/users/{user.pk}/password-link")["link"]).path


def use(link, password=CHOSEN):
    client = Client()
    client.post(link, {"password": password, "password_again": password})
    return client


def opened(name, by, role="approver"):
    user = User.objects.get(pk=by.ok("POST", "/users", {"username": name, "role": role})["id"])
    assert is_signed_in(use(link_for(user, by)))
    user.refresh_from_db()
    return user


def asked_by(caller, stack):
    run = Run.objects.get(pk=caller.ok("POST", f"/stacks/{stack.slug}/runs")["id"])
    return finish_plan(claim(run))


def approval(run):
    return "POST", f"/runs/{run.pk}/approvals", {"digest": run.digest}


def confirmation(user):
    return "POST", f"/users/{user.pk}/confirmation"


def approve(user, run):
    return run_approve(actor=user.actor, run=run, digest=run.digest)


# Tokens


def test_whoever_made_the_token_cannot_approve_and_two_others_must(
    cast, repository, admin, monkeypatch
):
    stack = stack_create(actor=SHELL, slug="dev", environment=cast.dev, repository=repository)
    robot = make_user("robot", Role.OPERATOR, is_service=True)
    run = asked_by(token_by(cast.admin, robot), stack)
    assert admin.refusal(*approval(run)) == (403, "own_run")
    assert admin.listed("/runs?waiting_for_me=true", "id") == []
    page = read(cast.admin, f"/runs/{run.pk}/")
    assert "You made the token with which robot asked" in page
    assert "Can still approve: approver1, approver2" in page
    assert "You made the token" in read(cast.admin, f"/runs/{run.pk}/batch/")
    signed = {"signatures": [{"run": run.pk, "digest": run.digest}]}
    assert admin.ok("POST", f"/runs/{run.pk}/batch/approvals", signed)["approved"] == []
    monkeypatch.setattr("apps.notifications.mail.is_configured", lambda: True)
    assert user_ids_for(Topic.APPROVAL_NEEDED, run) == {cast.approver1.pk, cast.approver2.pk}
    assert approve(cast.approver1, run).status == "needs_approval"
    assert approve(cast.approver2, run).status == "approved"


def test_the_maker_is_followed_through_tokens_that_tokens_made(cast, stack, admin):
    boss = make_user("boss", Role.ADMIN, is_service=True)
    robot = make_user("robot", Role.OPERATOR, is_service=True)
    first = token_by(cast.admin, boss)
    for maker, path in (
        (admin, f"/users/{robot.pk}/tokens"),
        (first, f"/users/{robot.pk}/tokens"),
        (first, "/me/tokens"),
    ):
        run = asked_by(Caller(maker.ok("POST", path, {"name": "next"})["secret"]), stack)
        assert admin.refusal(*approval(run)) == (403, "own_run")


def test_only_the_token_that_asked_matters(cast, stack, admin):
    robot = make_user("robot", Role.OPERATOR, is_service=True)
    token_by(cast.admin, robot)
    admin.ok(*approval(asked_by(token_by(make_user("other", Role.ADMIN), robot), stack)))


def test_a_state_operation_is_held_to_the_same_rule(cast, stack, admin):
    robot = token_by(cast.admin, make_user("robot", Role.OPERATOR, is_service=True))
    store_state(waiting(cast, stack), state_file(1))
    removal = {"operation": "rm", "addresses": ["terraform_data.one"], "reason": "Gone"}
    asked = robot.ok("POST", "/stacks/web/operations", removal)
    assert admin.refusal("POST", f"/runs/{asked['id']}/approvals", {"digest": ""})[1] == "own_run"


# Accounts


def test_a_new_account_approves_after_one_click_by_another_approver(cast, stack, admin, in_use):
    run, carol = waiting(cast, stack), opened("carol", admin)
    theirs = calling_as(carol)
    assert theirs.refusal(*approval(run)) == UNCONFIRMED
    assert theirs.listed("/runs?waiting_for_me=true", "id") == []
    for path in ("/", "/approvals/", f"/runs/{run.pk}/", f"/runs/{run.pk}/batch/", "/accounts/"):
        assert (
            "because admin made its password link. Ask approver1 or approver2 to confirm it"
        ) in read(carol, path)
    assert admin.ok("GET", f"/users/{carol.pk}")["needs_confirming"]
    assert "Can approve once confirmed: carol" in read(cast.viewer, f"/runs/{run.pk}/")

    scoped_grant_create(actor=SHELL, role=Role.APPROVER, scope=cast.dev, user=cast.outsider)
    assert "1 account needs confirming carol" in read(cast.outsider, "/approvals/")
    browser = as_user(cast.outsider)
    action = f"/approvals/accounts/{carol.pk}/confirm/"
    sent = form_in(browser.get("/approvals/accounts/"), having="opening")
    assert "You confirmed the account carol" in words(browser.post(action, sent, follow=True))
    event = Event.objects.last()
    assert (event.action, event.actor_name, event.subject, event.details) == (
        "user.confirmed",
        "outsider",
        "carol",
        {"opened_by": ["admin"]},
    )
    theirs.ok(*approval(run))


def test_accounts_from_before_the_first_apply_need_no_confirming(cast, stack, admin, request):
    carol = opened("carol", admin)
    dave = user_create(actor=cast.admin.actor, username="dave")
    global_grant_create(actor=SHELL, role=Role.APPROVER, user=dave)
    unused_link = link_for(dave, admin)
    request.getfixturevalue("in_use")
    assert is_signed_in(use(unused_link))
    assert approve(dave, approve(carol, waiting(cast, stack))).status == "approved"


@pytest.mark.parametrize("way", ["link", "reset"])
def test_a_way_into_an_old_account_needs_confirming_too(cast, stack, admin, in_use, way):
    if way == "link":
        link_for(cast.approver1, admin)
    else:
        enrol(cast.approver1)
        admin.ok("DELETE", f"/users/{cast.approver1.pk}/second-factor")
    run, theirs, other = waiting(cast, stack), *map(calling_as, (cast.approver1, cast.approver2))
    assert theirs.refusal(*approval(run)) == UNCONFIRMED
    [listed] = other.ok("GET", "/unconfirmed-users")
    assert (listed["username"], listed["openings"][0]["by"]) == ("approver1", "admin")
    other.ok(*confirmation(cast.approver1))
    assert other.refusal(*confirmation(cast.approver1)) == (409, "already_confirmed")
    theirs.ok(*approval(run))


def test_nobody_whom_the_administrator_can_play_confirms(cast, admin, in_use):
    boss = token_by(cast.admin, make_user("boss", Role.ADMIN, is_service=True))
    puppet = opened("puppet", admin, role="admin")
    through_token, through_puppet = opened("a", boss), opened("b", calling_as(puppet))
    link_for(cast.approver1, admin)
    for user in (puppet, through_token, through_puppet):
        for caller in (admin, boss, *map(calling_as, (puppet, user, cast.approver1))):
            assert caller.refusal(*confirmation(user))[0] == 403
            assert Event.objects.last().action == "user.confirm_refused"
        assert calling_as(cast.requester).refusal(*confirmation(user))[0] == 403
    limited = calling_as(cast.approver2, roles=["viewer"])
    assert limited.refusal(*confirmation(puppet)) == (403, "scoped_token")
    assert "another approver must confirm it" in read(cast.admin, "/approvals/accounts/")


def test_a_second_link_does_not_let_the_first_administrator_confirm(cast, admin, in_use):
    carol = opened("carol", admin, role="admin")
    link_for(carol, calling_as(make_user("other", Role.ADMIN)))
    use(link_for(carol, calling_as(carol)), "yet another password")
    assert admin.refusal(*confirmation(carol)) == (403, "own_account")


def test_a_link_that_is_used_after_the_confirmation_needs_another(cast, stack, admin, in_use):
    link = link_for(cast.approver1, admin)
    browser, action = as_user(cast.approver2), f"/approvals/accounts/{cast.approver1.pk}/confirm/"
    seen_before_use = form_in(browser.get("/approvals/accounts/"), having="opening")
    account_confirm(actor=cast.approver2.actor, user_id=cast.approver1.pk)
    assert is_signed_in(use(link))
    assert "after you looked" in words(browser.post(action, seen_before_use, follow=True))
    assert calling_as(cast.approver1).refusal(*approval(waiting(cast, stack))) == UNCONFIRMED


def test_a_leaver_cannot_come_back_through_a_link_that_they_kept(cast, admin, in_use):
    leaver = make_user("leaver", Role.ADMIN)
    kept, other = link_for(cast.approver1, calling_as(leaver)), link_for(cast.approver2, admin)
    admin.ok("PATCH", f"/users/{leaver.pk}", {"is_active": False})
    assert (is_signed_in(use(kept)), is_signed_in(use(other))) == (False, True)


def test_a_token_made_before_the_handover_does_not_survive_it(cast, admin, in_use):
    carol = opened("carol", admin)
    kept = token_by(carol, carol)
    use(link_for(carol, admin), "the one that carol chose")
    own = token_by(carol, carol)
    account_confirm(actor=cast.approver1.actor, user_id=carol.pk)
    assert kept.refusal("GET", "/me")[0] == 401
    use(link_for(carol, admin), "after she forgot that one")
    assert own.ok("GET", "/me")["username"] == "carol"


def test_whoever_opened_the_requesters_account_cannot_approve(cast, repository, admin, in_use):
    stack = stack_create(actor=SHELL, slug="dev", environment=cast.dev, repository=repository)
    olga = opened("olga", admin, role="operator")
    run = asked_by(calling_as(olga), stack)
    account_confirm(actor=cast.approver1.actor, user_id=olga.pk)
    assert admin.refusal(*approval(run)) == (403, "own_run")
    assert admin.ok(*approval(asked_by(calling_as(olga), stack)))["status"] == "approved"


def test_the_gate_drops_the_approval_of_a_co_requester_who_becomes_known_late(cast, stack):
    run = approve(cast.admin, waiting(cast, stack))
    run.co_requesters.add(cast.admin)
    assert quorum_of(run).counted == []


def test_an_emergency_takes_another_person_to_approve_and_to_review(cast, stack, admin, in_use):
    olga, puppet = opened("olga", admin, role="operator"), opened("puppet", admin)
    asked = plan_request(actor=olga.actor, stack=stack, emergency=True, reason="Fire")
    run = finish_plan(claim(asked))
    for person in (cast.admin, puppet):
        with pytest.raises(Forbidden):
            approve(person, run)
    approve(cast.approver1, run)
    job = claim(apply_request(actor=olga.actor, run=run, digest=run.digest))
    assert apply_start(job)
    fail(Job.objects.get(pk=job.pk))
    for person in (cast.admin, puppet):
        with pytest.raises(Forbidden):
            emergency_review(actor=person.actor, run=run, note="Fine")
    emergency_review(actor=cast.approver2.actor, run=run, note="Fine")


def test_the_shell_is_the_way_in_when_no_approver_is_left(cast, stack, admin, in_use):
    for user in (cast.approver1, cast.approver2):
        held = use(link_for(user, admin))
    assert "must run “iacportal confirm approver2”" in words(held.get("/"))
    assert CliRunner().invoke(confirm, ["approver1"]).output == "Confirmed approver1.\n"

    older_link = link_for(cast.approver2, admin)
    enrol(cast.approver2)
    authenticator_reset(actor=SHELL, user=cast.approver2)
    secret = password_token_create(actor=SHELL, user=cast.approver2)
    assert not is_signed_in(use(older_link))
    assert not Client().login(username="approver2", password=CHOSEN)
    assert is_signed_in(use(reverse("password-link", args=[cast.approver2.pk, secret])))
    run = approve(cast.approver1, waiting(cast, stack))
    assert approve(cast.approver2, run).status == "approved"


def test_a_new_address_does_not_make_an_author_an_outsider(cast, repository, admin):
    stack = stack_create(actor=SHELL, slug="dev", environment=cast.dev, repository=repository)
    run = waiting(cast, stack)
    SealedPlan.objects.update(commits=[{"author_email": "Admin@example.com"}])
    for address in ("elsewhere@example.com", ""):
        admin.ok("PATCH", f"/users/{cast.admin.pk}", {"email": address})
    assert admin.ok(*approval(run))["status"] == "needs_approval"
