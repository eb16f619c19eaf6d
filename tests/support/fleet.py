"""Stacks with a doctor's report, a plan's toolchain or resources, without an engine."""

import json

import msgspec
from django.utils import timezone

from apps.doctor.models import Health
from apps.inventory.services import inventory_replace
from apps.plans.manifest import Backend, Manifest, StateRevision
from apps.plans.models import SealedPlan
from apps.runs.models import Run
from apps.stacks.models import Stack
from iacportal.tf.doctor import sources
from iacportal.tf.doctor.report import REPORT_FORMAT, Inventory, ModuleEntry, ProviderEntry
from iacportal.tf.formats.state import parse_state
from iacportal.tf.formats.toolchain import Toolchain
from iacportal.tf.masking.scrubber import Scrubber

CLEAN = dict.fromkeys(
    ("hygiene.lock-file", "hygiene.prevent-destroy", "hygiene.provisioners", "state.continuity"),
    "pass",
)
OWN_BUCKET = {"backend": "s3", "backend_in_portal": False}


def sibling(stack, slug, **fields):
    fields = {"environment": stack.environment, "repository": stack.repository, **fields}
    return Stack.objects.create(slug=slug, **fields)


def ended_run(stack, kind, **fields):
    fields = {"status": "finished", "ended_at": timezone.now(), **fields}
    return Run.objects.create(
        stack=stack, kind=kind, requester_is_person=False, required_approvals=2, **fields
    )


def provider(source, locked="", constraint=""):
    return ProviderEntry(source, [constraint] if constraint else [], locked)


def module(source, constraint="", version="", *, name="m", is_read=True):
    constraint = constraint or sources.revision(source)
    kind = sources.kind_of(source)
    return ModuleEntry(f"module.{name}", name, 0, kind, source, constraint, version, "", 1, is_read)


def examine(stack, *, providers=(), modules=(), required=(), checks=(), backend="http", **health):
    inventory = Inventory(
        health.pop("files", ["main.tf"]),
        list(required),
        list(modules),
        list(providers),
        backend,
        f"{backend}://states/{stack}",
    )
    defaults = {
        "run": ended_run(stack, "doctor"),
        "format": REPORT_FORMAT,
        "status": "pass",
        "checks": CLEAN | dict(checks),
        "inventory": msgspec.to_builtins(inventory),
        "engine": "tofu",
        "engine_version": "1.11.5",
        "backend_in_portal": True,
    }
    Health.objects.update_or_create(stack=stack, defaults=defaults | health)


def plan_with(stack, engine_version="1.11.5", **toolchain):
    run = ended_run(stack, "plan", status="applied")
    manifest = Manifest(
        run=run.pk,
        stack=stack.slug,
        planned_at=timezone.now(),
        commit="",
        path=".",
        engine="tofu",
        engine_version=engine_version,
        toolchain=Toolchain(**toolchain),
        flags=[],
        backend=Backend(in_portal=True, type="http", address="", locks=True),
        state=StateRevision(),
        fingerprints={},
        watched={},
        watch_roots=[],
        ephemeral_variables=[],
        bundle_sha256="",
    )
    SealedPlan.objects.create(run=run, manifest_json=manifest.encode())


def held(address, identifier="", **attributes):
    """An entry of a state's `resources`."""
    *prefix, kind, name = address.split(".")
    is_data = prefix[-1:] == ["data"]
    return {
        "module": ".".join(prefix[:-1] if is_data else prefix),
        "mode": "data" if is_data else "managed",
        "type": kind,
        "name": name,
        "instances": [{"attributes": {"id": identifier, **attributes}}],
    }


def stock(stack, *resources, secrets=()):
    content = {"version": 4, "serial": 1, "lineage": "first", "resources": resources}
    scrubber = Scrubber()
    scrubber.add(secrets)
    state = parse_state(json.dumps(content).encode())
    inventory_replace(stack=stack, state=state, scrubber=scrubber)
