import pytest
from django.utils import timezone

from apps.accounts.models import Role
from apps.core.actor import SERVER_SHELL
from apps.runs.models import Job, Run
from apps.stacks.models import Environment, ScopedGrant
from apps.stacks.services.stacks import stack_create, stack_set_archived
from apps.states.claims import shared_state_problem, state_claim
from apps.states.models import StateClaim
from iacportal.tf.language.state_location import StateLocation


@pytest.fixture
def add(cast, repository):
    lax = Environment.objects.create(slug="lax", required_approvals=1)

    def add(slug):
        environment = lax if slug.startswith("dev") else cast.prod
        return stack_create(
            actor=SERVER_SHELL, slug=slug, environment=environment, repository=repository
        )

    return add


def owner_seen_by(stack, key="shop", *, server="aws", kind="plan", applies=False, holds=False):
    run = Run.objects.create(
        stack=stack,
        kind=kind,
        state_address=f"s3://team/{key}",
        requester_is_person=True,
        required_approvals=2,
    )
    owner = state_claim(run, StateLocation(key, server), holds_state_of=lambda other: holds)
    if applies:
        started = {"state": "succeeded", "apply_started_at": timezone.now()}
        Job.objects.create(run=run, stack=stack, phase="apply", **started)
    return owner


def test_the_first_stack_keeps_a_state_until_it_moves_on(add):
    first, second = add("prod-a"), add("prod-b")
    assert owner_seen_by(first) is None
    assert owner_seen_by(second) == first
    assert owner_seen_by(first) is None
    assert owner_seen_by(first, "moved") is None
    assert owner_seen_by(second) is None


def test_a_larger_quorum_goes_first_unless_the_other_has_applied(add):
    dev, prod = add("dev"), add("prod")
    assert owner_seen_by(dev) is None
    assert owner_seen_by(prod) is None
    assert owner_seen_by(dev) == prod
    assert owner_seen_by(dev, "own", applies=True) is None
    assert owner_seen_by(prod, "own") == dev


def test_a_preview_is_told_and_takes_nothing(add):
    first, second = add("prod-a"), add("prod-b")
    assert owner_seen_by(second, kind="preview") is None
    assert owner_seen_by(first) is None
    assert owner_seen_by(second, kind="preview") == first


def test_an_archived_stack_gives_way_for_good(add):
    old, new = add("prod-a"), add("prod-b")
    owner_seen_by(old, applies=True)
    stack_set_archived(actor=SERVER_SHELL, stack=old, archived=True)
    assert owner_seen_by(new, applies=True) is None
    stack_set_archived(actor=SERVER_SHELL, stack=old, archived=False)
    assert owner_seen_by(old) == new


@pytest.mark.parametrize("archived", [True, False])
def test_a_stack_that_comes_back_does_not_oust_one_that_has_only_planned(add, archived):
    dev, prod = add("dev"), add("prod")
    owner_seen_by(dev, applies=True)
    if archived:
        stack_set_archived(actor=SERVER_SHELL, stack=dev, archived=True)
    else:
        owner_seen_by(dev, "moved")
    assert owner_seen_by(prod) is None
    if archived:
        stack_set_archived(actor=SERVER_SHELL, stack=dev, archived=False)
    assert owner_seen_by(dev) == prod


@pytest.mark.parametrize("servers", [("db", "db.internal"), ("", "")])
def test_without_one_server_the_state_itself_decides(add, servers):
    first, second = add("prod-a"), add("prod-b")
    owner_seen_by(first, server=servers[0])
    assert owner_seen_by(second, server=servers[1]) is None
    assert owner_seen_by(second, server=servers[1], holds=True) == first


def test_a_stack_that_has_not_run_since_the_upgrade_keeps_its_state(add):
    first, second = add("prod-a"), add("prod-b")
    StateClaim.objects.create(stack=first, address="s3://team/shop", since=timezone.now())
    assert owner_seen_by(second, holds=True) == first
    assert owner_seen_by(first) is None


def test_the_owner_is_not_named_to_those_who_may_not_see_it(add, cast):
    dev, prod = add("dev"), add("prod")
    assert "another stack, prod." in shared_state_problem(dev, prod)
    ScopedGrant.objects.create(user=cast.outsider, role=Role.VIEWER, environment=dev.environment)
    assert "prod" not in shared_state_problem(dev, prod)
