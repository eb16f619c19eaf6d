"""Every list and message shows the gate's count."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import GlobalGrant, Role, User
from apps.accounts.services import team_save
from apps.approvals.quorum import quorum_of
from apps.approvals.services import apply_request, run_approve, run_refresh
from apps.approvals.starting import apply_start
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.notifications.alerts import alerts_in
from apps.plans.models import SealedPlan
from apps.runs.models import Run
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create
from tests.support.api_calls import calling_as
from tests.support.cast import make_user
from tests.support.runs import approved, as_user, claim, read, waiting

LISTS = ("/", "/approvals/", "/stacks/web/", "/stacks/web/runs/")


def approve(run, *people):
    for person in people:
        run = run_approve(actor=person.actor, run=run, digest=run.digest)
    return run


def deactivate(user):
    User.objects.filter(pk=user.pk).update(is_active=False)


def demote(user):
    GlobalGrant.objects.filter(user=user).delete()


def facts_of(action):
    [alert] = alerts_in(Event.objects.filter(action=action).last())
    return alert.facts


@pytest.mark.parametrize("lose", [deactivate, demote])
@pytest.mark.parametrize("path", LISTS)
def test_a_list_drops_an_approval_as_soon_as_the_gate_does(cast, stack, path, lose):
    approved(cast, stack)
    assert "Approved 2 of 2" in read(cast.admin, path)
    lose(cast.approver1)
    page = read(cast.admin, path)
    assert "Needs approval 1 of 2" in page
    assert "2 of 2" not in page


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/", "To approve"),
        ("/approvals/", "Waits for you"),
        ("/runs/{}/batch/", "Approvals: 1 of 2"),
    ],
)
def test_a_run_comes_back_to_those_who_can_approve_it(cast, stack, path, shown):
    run = approved(cast, stack)
    assert shown not in read(cast.admin, path.format(run.pk))
    deactivate(cast.approver1)
    assert shown in read(cast.admin, path.format(run.pk))
    run_refresh(Run.objects.get(pk=run.pk))
    assert facts_of("run.needs_approval")["Missing"] == (
        "1 of 2 approvals so far. approver1 has been deactivated."
    )


def test_the_api_lists_follow_the_count_both_ways(cast, stack):
    run = approved(cast, stack)
    third, operator = calling_as(make_user("third", Role.APPROVER)), calling_as(cast.requester)
    deactivate(cast.approver1)
    assert third.listed("/runs?waiting_for_me=true", "id") == [run.pk]
    assert operator.listed("/runs?waiting_for_me=true", "id") == []
    [plan] = third.ok("GET", f"/runs/{run.pk}/batch")["odd_ones"]
    assert (plan["required"], plan["counted"]) == (2, ["approver2"])
    User.objects.update(is_active=True)
    assert operator.listed("/runs?waiting_for_me=true", "id") == [run.pk]


def test_enough_approvals_from_the_wrong_people_do_not_read_as_enough(cast, stack):
    run = waiting(cast, stack)
    commits = [
        {"author_email": user.email, "author_name": user.username}
        for user in (cast.approver1, cast.approver2)
    ]
    SealedPlan.objects.update(commits=commits)
    approve(run, cast.approver1, cast.approver2)
    assert "Needs approval 2, needs another" in read(cast.admin, "/approvals/")


def test_a_leaver_is_named_neither_in_the_message_nor_after_the_apply(cast, stack):
    run = approve(waiting(cast, stack), cast.approver1)
    deactivate(cast.approver1)
    run = approve(run, cast.approver2, cast.admin)
    assert facts_of("run.approved") == {"Approved by": "admin, approver2"}
    assert apply_start(claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest)))
    deactivate(cast.approver2)
    said = calling_as(cast.viewer).ok("GET", f"/runs/{run.pk}/approvals")
    assert said["counted"] == ["approver2", "admin"]
    assert "Not counted: approver1" in read(cast.viewer, f"/runs/{run.pk}/")


@pytest.mark.parametrize("through_team", [False, True])
@pytest.mark.parametrize("place", ["stack", "prod", "dev"])
def test_a_role_counts_only_where_it_was_given(cast, stack, place, through_team):
    run = approve(waiting(cast, stack), cast.approver1)
    demote(cast.approver1)
    team = team_save(actor=SHELL, name="Team", members=[cast.approver1])
    holder = {"team": team} if through_team else {"user": cast.approver1}
    scope = stack if place == "stack" else getattr(cast, place)
    scoped_grant_create(actor=SHELL, role=Role.APPROVER, scope=scope, **holder)
    scoped_grant_create(actor=SHELL, role=Role.OPERATOR, scope=stack, **holder)
    assert len(quorum_of(run).counted) == (place != "dev")


def test_counting_costs_no_query_for_each_run_or_approver(cast, stack):
    client, first = as_user(cast.admin), approve(waiting(cast, stack), cast.approver1)

    def grow(*names):
        for name in names:
            more = stack_create(
                actor=SHELL, slug=name, environment=cast.prod, repository=stack.repository
            )
            approve(waiting(cast, more), make_user(name, Role.APPROVER))

    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            assert "1 of 2" in client.get(path).text
        return len(captured)

    paths = ("/", "/approvals/", f"/runs/{first.pk}/batch/")
    grow("a")
    few = list(map(queries, paths))
    grow("b", "c", "d")
    assert list(map(queries, paths)) == few
