"""A backend that has gone back, or moved, is noticed; and a push never overwrites another write."""

import json

import pytest

from apps.repairs import operations
from apps.repairs.services import repair_needed
from apps.stacks.models import Stack
from tests.support import hcl
from tests.support.operations import addresses, ask, carry_out, http_backend, latest

ONE, TWO = "terraform_data.one", "terraform_data.two"
SECOND = {"two.tf": 'resource "terraform_data" "two" {}\n'}


@pytest.fixture
def backend():
    with http_backend() as server:
        yield server


def warning(run):
    found = [each for each in run["findings"] if each["rule"] == "state-replaced"]
    assert all(each["level"] == "review" for each in found)
    return " ".join(each["message"] for each in found)


def inventory(slug):
    return sorted(Stack.objects.get(slug=slug).resources.values_list("address", flat=True))


def ship_twice(portal, backend, repo, slug, **settings):
    """Returns the state as the first apply left it."""
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a", "backend.tf": backend.block})
    portal.ship(portal.add_stack(slug, repo, **settings))
    older = backend.state
    repo.commit(SECOND)
    assert not warning(portal.ship(slug))
    return older


def written_outside(state, **members):
    parsed = json.loads(state)
    return json.dumps({**parsed, "serial": parsed["serial"] + 1, **members}).encode()


def test_a_restored_bucket_version_needs_review_until_it_is_applied(portal, backend, repo, slug):
    backend.state = ship_twice(portal, backend, repo, slug)
    newest = latest(slug)

    check = portal.requester.ok("POST", f"/stacks/{slug}/runs", kind="drift")
    assert "does not hold the state" in portal.expect(check, "failed")["error"]
    for _ in range(2):
        run = portal.plan(slug)
        assert "older copy of the state" in warning(run)
        assert (inventory(slug), latest(slug)) == ([ONE, TWO], newest)
    move = ask(portal, slug, operations.move_request, source=ONE, destination=f"{ONE}_b")
    assert "older copy of the state" in warning(move)

    portal.apply(portal.approve(run))
    assert not warning(portal.plan(slug, expect="no_changes"))


def test_a_reverted_backend_block_needs_review(portal, backend, repo, slug):
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a", "backend.tf": backend.block})
    portal.ship(portal.add_stack(slug, repo))
    carry_out(portal, slug, operations.adopt_remote_request)
    repo.commit(SECOND)
    assert not warning(portal.ship(slug))

    # The copy that was left behind has been written since, so its serial gives nothing away.
    backend.state = written_outside(backend.state, serial=50)
    Stack.objects.filter(slug=slug).update(state_mode=Stack._meta.get_field("state_mode").default)
    assert "wrote it to the portal" in warning(portal.plan(slug))
    assert inventory(slug) == [ONE, TWO]


@pytest.mark.parametrize("engine", ["tofu", "terraform"])
def test_a_push_leaves_an_outside_write_alone(portal, backend, repo, slug, engine):
    older = ship_twice(portal, backend, repo, slug, engine=engine)
    # The portal has seen a far higher serial than the backend is at.
    backend.state = written_outside(backend.state, serial=40)
    portal.plan(slug, expect="no_changes")
    backend.state, newest = older, latest(slug)
    run = portal.approve(ask(portal, slug, operations.restore_request, version_id=newest.pk))

    outside = written_outside(older, outputs={"theirs": {"value": "x", "type": "string"}})

    def write_once_compared():
        if portal.run(run)["status"] == "applying":
            backend.state = outside

    backend.before_lock = write_once_compared
    assert "Their write is untouched" in portal.apply(run, expect="failed")["error"]
    assert backend.state == outside
    assert repair_needed(Stack.objects.get(slug=slug)) is None

    backend.before_lock = lambda: None
    carry_out(portal, slug, operations.restore_request, version_id=newest.pk)
    assert addresses(backend.state) == [ONE, TWO]
    assert not warning(portal.plan(slug, expect="no_changes"))


def test_a_push_does_not_follow_an_outside_destroy_that_held_the_lock(portal, backend, repo, slug):
    ship_twice(portal, backend, repo, slug)
    run = portal.approve(ask(portal, slug, operations.remove_request, addresses=[ONE]))
    # The engine itself overwrites an empty state, whatever its serial.
    destroyed = written_outside(backend.state, resources=[])

    def finish_destroying():
        backend.state = destroyed

    backend.before_lock = finish_destroying
    assert "The state moved" in portal.apply(run, expect="stale")["error"]
    assert backend.state == destroyed


def test_an_operation_that_repeats_a_serial_makes_a_plan_stale(portal, backend, repo, slug):
    older = ship_twice(portal, backend, repo, slug)
    backend.state = written_outside(backend.state)
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "b"})
    run, planned_at = portal.approve(portal.plan(slug)), json.loads(backend.state)["serial"]
    backend.state = written_outside(older, serial=planned_at - 2)

    removed = carry_out(portal, slug, operations.remove_request, addresses=[ONE])
    assert removed.serial_after == planned_at
    assert "changed the state" in portal.apply(run, expect="stale")["error"]
