"""State is changed only as it was rehearsed and approved, and only if it has not moved."""

import json

import psycopg
import pytest

from apps.audit.models import Event
from apps.core.errors import Conflict, Invalid
from apps.repairs import operations
from apps.repairs.models import StateOperation
from apps.repairs.services import repair_needed
from apps.runs.models import Job
from apps.stacks.models import Stack
from apps.states.locks import lock_of
from apps.states.models import StateLock
from apps.states.versions import held_version
from tests.support import hcl
from tests.support.operations import (
    addresses,
    ask,
    carry_out,
    effects,
    http_backend,
    latest,
    operation_in,
)
from tests.support.portal import eventually

PG = 'terraform {\n  backend "pg" {}\n}\n'
PASSWORD = "-correct-horse-battery-staple"
ONE, TWO, KEYED = "terraform_data.one", "terraform_data.two", 'terraform_data.many["a b"]'
THINGS = """
resource "terraform_data" "one" { input = terraform.workspace }
resource "terraform_data" "many" { for_each = toset(["a b", "c"]) }
"""


@pytest.fixture
def backend():
    with http_backend() as server:
        yield server


@pytest.mark.parametrize(
    ("engine", "place"), [("tofu", "portal"), ("terraform", "pg")], ids=["portal", "pg"]
)
def test_move_remove_import_and_restore(portal, postgres, repo, slug, engine, place):
    in_pg = place == "pg"
    repo.commit({"main.tf": THINGS + (PG if in_pg else "")})
    portal.add_stack(slug, repo, engine=engine, workspace="blue" if in_pg else "default")
    if in_pg:
        url = postgres.create_database()
        portal.set_variable(slug, "conn_str", url, kind="backend", secret=True)
    portal.ship(slug)
    first = latest(slug)

    def live():
        if not in_pg:
            return latest(slug).read()
        with psycopg.connect(url) as connection:
            query = "SELECT data FROM terraform_remote_state.states WHERE name = 'blue'"
            return connection.execute(query).fetchone()[0].encode()

    untouched = live()
    unknown = ask(portal, slug, operations.remove_request, "failed", addresses=[ONE, TWO])
    assert f"nothing at {TWO}" in unknown["error"]
    move = ask(portal, slug, operations.move_request, source=ONE, destination=TWO)
    rival = portal.approve(ask(portal, slug, operations.remove_request, addresses=[ONE]))
    assert live() == untouched
    assert (move["summary"]["create"], move["summary"]["delete"]) == (1, 1)
    portal.apply(portal.approve(move))
    moved = operation_in(move)
    assert effects(moved) == [("moved", ONE)]
    assert f"to   = {TWO}" in moved.suggestion
    assert (moved.backup, moved.serial_before) == (first, first.serial)
    assert moved.serial_after == json.loads(live())["serial"] > first.serial
    assert TWO in addresses(live())
    assert Stack.objects.get(slug=slug).resources.filter(address=TWO).exists()

    portal.requester.call("POST", f"/runs/{rival['id']}/apply", digest=rival["digest"])
    assert "The state moved" in portal.expect(rival, "stale")["error"]

    removed = carry_out(portal, slug, operations.remove_request, addresses=[KEYED, TWO])
    assert effects(removed) == [("removed", KEYED), ("removed", TWO)]
    imported = carry_out(portal, slug, operations.import_request, address=ONE, import_id="$(a) b")
    assert 'id = "$(a) b"' in imported.suggestion
    assert addresses(live()) == ['terraform_data.many["c"]', ONE]

    restored = carry_out(portal, slug, operations.restore_request, version_id=first.pk)
    assert restored.serial_after > imported.serial_after
    assert json.loads(live())["lineage"] == first.lineage
    portal.plan(slug, expect="no_changes")


def test_an_imported_password_is_never_shown(portal, repo, slug):
    repo.commit({"main.tf": 'resource "random_password" "db" { length = 29 }\n'})
    portal.add_stack(slug, repo)
    request, address = operations.import_request, "random_password.db"
    missing = ask(portal, slug, request, "failed", address=f"{address}2", import_id=PASSWORD)
    assert "does not exist in the configuration" in missing["error"]
    run = portal.approve(ask(portal, slug, request, address=address, import_id=PASSWORD))

    StateOperation.objects.filter(run=run["id"]).update(destination="random_password.other")
    assert "not what was approved" in portal.apply(run, expect="failed")["error"]
    assert latest(slug) is None

    operation = carry_out(portal, slug, request, address=address, import_id=PASSWORD)
    assert PASSWORD.encode() in latest(slug).read()
    shown = [operation.explanation, operation.suggestion, missing["error"]]
    shown += Event.objects.filter(stack=slug).values_list("details_json", flat=True)
    shown += [portal.log_of({"id": operation.run_id}), portal.page(f"/runs/{operation.run_id}/")]
    assert PASSWORD not in "".join(shown)


@pytest.mark.parametrize("engine", ["tofu", "terraform"])
def test_a_lost_provider_is_replaced_and_the_state_moves_in(portal, backend, repo, slug, engine):
    repo.commit({"main.tf": 'resource "random_pet" "name" {}\n', "backend.tf": backend.block})
    portal.ship(portal.add_stack(slug, repo, engine=engine))
    state, lost = json.loads(backend.state), "registry.example.com/gone/random"
    state["resources"][0]["provider"] = f'provider["{lost}"]'
    backend.state = json.dumps(state).encode()

    request = operations.replace_provider_request
    undeclared = ask(portal, slug, request, "failed", source=lost, destination="hashicorp/null")
    assert "does not ask for the provider" in undeclared["error"]
    run = ask(portal, slug, request, source=lost, destination="hashicorp/random")
    portal.apply(portal.approve(run))
    operation = operation_in(run)
    assert effects(operation) == [("changed", "random_pet.name")]
    assert lost.encode() in operation.backup.read()
    assert lost.encode() not in backend.state

    remote = backend.state
    carry_out(portal, slug, operations.adopt_remote_request)
    stack = Stack.objects.get(slug=slug)
    assert (stack.state_mode, backend.state) == ("portal", remote)
    assert held_version(stack).lineage == state["lineage"]
    portal.plan(slug, expect="no_changes")
    assert stack.runs.first().state_address == f"portal://{slug}"


def test_a_state_file_is_adopted_even_if_its_plan_fails(portal, repo, slug):
    secret = f'output "key" {{\n  value = "{PASSWORD}"\n  sensitive = true\n}}\n'
    repo.commit({"main.tf": hcl.ONE_RESOURCE % PASSWORD + secret})
    portal.ship(portal.add_stack(f"{slug}-old", repo))
    content = b"\xef\xbb\xbf" + latest(f"{slug}-old").read().replace(b"\n", b"\r\n")
    repo.commit({"needs.tf": 'variable "region" {}\n'})
    portal.add_stack(slug, repo)

    operation = carry_out(portal, slug, operations.adopt_file_request, content=content)
    assert "No value for required variable" in operation.plan_error
    assert effects(operation) == [("added", "output.key"), ("added", ONE)]
    assert PASSWORD not in portal.page(f"/runs/{operation.run_id}/")
    portal.set_variable(slug, "region", "north")
    portal.plan(slug, expect="no_changes")
    with pytest.raises(Conflict, match="only an empty stack"):
        ask(portal, slug, operations.adopt_file_request, content=content)


@pytest.mark.parametrize("engine", ["tofu", "terraform"])
def test_an_own_backend_recovers_from_a_refused_write(portal, backend, repo, slug, engine):
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a", "backend.tf": backend.block})
    portal.ship(portal.add_stack(slug, repo, engine=engine))
    repo.commit({"more.tf": hcl.counted(slug)})
    backend.refuses_writes = True
    assert "rescued" in portal.ship(slug, expect="failed")["error"]
    stack = Stack.objects.get(slug=slug)

    refused = portal.approve(ask(portal, slug, operations.push_rescued_request))
    assert "did not take the state" in portal.apply(refused, expect="failed")["error"]
    assert repair_needed(stack)

    backend.refuses_writes = False
    backend.lock_as("first")
    unlock = operations.force_unlock_request
    assert "by the lock first" in ask(portal, slug, unlock, "failed", lock_id="typo")["error"]
    late = portal.approve(ask(portal, slug, unlock, lock_id="first"))
    backend.lock_as("second")
    portal.apply(late, expect="stale")
    assert b"second" in backend.lock
    carry_out(portal, slug, unlock, lock_id="second")
    assert not backend.lock

    pushed = carry_out(portal, slug, operations.push_rescued_request)
    assert effects(pushed) == [("added", "terraform_data.counted")]
    assert repair_needed(stack) is None
    portal.plan(slug, expect="no_changes")
    assert (portal.cloud / slug).read_text() == "ran\n"


def test_a_state_overwritten_under_its_serial_is_not_written(portal, backend, repo, slug):
    repo.commit({"main.tf": THINGS, "backend.tf": backend.block})
    portal.ship(portal.add_stack(slug, repo))
    run = portal.approve(ask(portal, slug, operations.remove_request, addresses=[ONE]))
    outside = backend.state = backend.state.replace(b'"a b"', b'"d"')

    assert "under the same serial" in portal.apply(run, expect="stale")["error"]
    assert backend.state == outside

    backend.state = json.dumps({**json.loads(outside), "lineage": "another"}).encode()
    run = ask(portal, slug, operations.restore_request, "failed", version_id=latest(slug).pk)
    assert "the stack's has another" in run["error"]


def test_portal_held_state_recovers_from_a_refused_write(portal, repo, slug):
    repo.commit({"main.tf": hcl.paused(slug)})
    failed = portal.start_apply(portal.approve(portal.plan(portal.add_stack(slug, repo))))
    eventually((portal.cloud / f"{slug}.started").exists)
    stack, job = Stack.objects.get(slug=slug), Job.objects.filter(run=failed["id"]).last()
    # The backend refuses a write that names another lock than the one that is held.
    StateLock.objects.filter(stack=stack).update(lock_id="left-behind")
    (portal.cloud / f"{slug}.go").touch()
    assert "rescued" in portal.expect(failed, "failed")["error"]

    with pytest.raises(Invalid, match="not the ID"):
        ask(portal, slug, operations.force_unlock_request, lock_id="another")
    carry_out(portal, slug, operations.force_unlock_request, lock_id="left-behind")
    assert lock_of(stack) is None
    assert repair_needed(stack)

    blocked = portal.approve(portal.plan(slug))
    StateLock.objects.create(stack=stack, job=job, lock_id="left-behind")
    reply = portal.requester.call("POST", f"/runs/{blocked['id']}/apply", digest=blocked["digest"])
    assert reply.json()["code"] == "gate_ready"

    run = ask(portal, slug, operations.push_rescued_request, emergency=True)
    rules = [finding["rule"] for finding in run["findings"]]
    body = {"digest": run["digest"], "acknowledge": rules, "reason": "Checked"}
    portal.approver1.ok("POST", f"/runs/{run['id']}/approvals", **body)
    portal.apply(run)
    assert (lock_of(stack), repair_needed(stack)) == (None, None)
    assert portal.run(blocked)["status"] == "stale"
    portal.plan(slug, expect="no_changes")
    assert (portal.cloud / slug).read_text() == "ran\n"


def test_a_removed_secret_stays_hidden_in_an_output_that_copied_it(portal, repo, slug):
    code = """
resource "random_password" "db" { length = 24 }
output "url" { value = nonsensitive("pg://app:${random_password.db.result}@db") }
"""
    repo.commit({"main.tf": code})
    portal.ship(portal.add_stack(slug, repo))
    carry_out(portal, slug, operations.remove_request, addresses=["random_password.db"])
    url = json.loads(latest(slug).read())["outputs"]["url"]["value"]
    shown = Stack.objects.get(slug=slug).outputs.get().value_json
    assert shown.startswith('"pg://app:')
    assert json.loads(shown) != url
