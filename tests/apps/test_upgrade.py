"""What the first release stored opens after every later migration."""

import json

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals import gate
from apps.plans.manifest import Manifest
from apps.runs.jobs import job_claim
from apps.runs.models import Run
from tests.support.cast import make_user
from tests.support.runs import read

FIRST_APPS = (
    "accounts approvals audit credentials inventory plans policies repairs runs stacks states"
)
FIRST_MANIFEST = {
    "format": 1,
    "run": 1,
    "stack": "web",
    "planned_at": "2026-12-25T12:00:00Z",
    "commit": "c0ffee12" * 5,
    "path": ".",
    "engine": "tofu",
    "engine_version": "1.11.5",
    "flags": ["-refresh=true"],
    "backend": {"in_portal": True, "type": "http", "address": "portal://web", "locks": True},
    "state": {"lineage": "", "serial": 0},
    "fingerprints": {},
    "watched": {},
    "watch_roots": ["."],
    "ephemeral_variables": [],
    "bundle_sha256": "0" * 64,
}


def test_every_model_has_its_migration(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


@pytest.mark.django_db
@pytest.mark.slow
def test_the_first_releases_rows_are_migrated_whole():
    executor = MigrationExecutor(connection)
    latest = executor.loader.graph.leaf_nodes()
    first = [(app, "0001_initial") for app in FIRST_APPS.split()]
    executor.migrate(first)
    old = executor.loader.project_state(first).apps

    def create(model, **values):
        return old.get_model(model).objects.create(**values)

    stack = create(
        "stacks.Stack",
        slug="web",
        environment=create("stacks.Environment", slug="prod"),
        repository=create("stacks.Repository", name="infra", url="https://git.example.com/infra"),
    )
    asked = {"requester_name": "ci", "requester_is_person": False, "required_approvals": 2}
    now = timezone.now()
    applied = create("runs.Run", stack=stack, status="applied", ended_at=now, **asked)
    done = {"state": "succeeded", "apply_started_at": now, "ended_at": now, "exit_code": 0}
    create("runs.Job", run=applied, stack=stack, phase="apply", **done)
    create("plans.SealedPlan", run=applied, manifest_json=json.dumps(FIRST_MANIFEST))
    queued = create(
        "runs.Job", run=create("runs.Run", stack=stack, **asked), stack=stack, phase="plan"
    )
    create("inventory.Resource", stack=stack, address="aws_vpc.main", provider_id="vpc-123")
    connection.check_constraints()

    MigrationExecutor(connection).migrate(latest)
    run, viewer = Run.objects.get(pk=applied.pk), make_user("viewer", Role.VIEWER)
    assert isinstance(run.sealed_plan.manifest, Manifest)
    assert gate.EVIDENCE in gate.worker_rules(run.sealed_plan.manifest)
    assert "Unverified" in read(viewer, f"/runs/{run.pk}/")
    assert "aws_vpc.main" in read(viewer, "/governance/resources/?q=vpc-123")
    assert job_claim(job_id=queued.pk, worker="test", sandboxed=True).run.status == "planning"
