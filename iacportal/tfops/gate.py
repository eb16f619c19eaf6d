"""What must hold before a saved plan is applied. `--force` passes findings, and nothing else."""

import hashlib
import os
from pathlib import Path

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.documents import MAX_BYTES
from iacportal.tf.formats.evidence import evidence_problems
from iacportal.tf.formats.plan import Plan, members
from iacportal.tf.formats.plan_file import plan_file_state
from iacportal.tf.formats.state import State, parse_state
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.plan_review import Review
from iacportal.tfops import inputs
from iacportal.tfops.engine import Engine
from iacportal.tfops.files import write_private
from iacportal.tfops.outcome import Exit, Failure
from iacportal.tfops.reading import pull_state, show_plan
from iacportal.tfops.sidecar import PLAN_AGAIN, Sidecar

_REFUSED_RULES = ("taint", "drift", "drift-overwritten", "managed-twice")


def take_snapshot(engine: Engine, file: Path, sidecar: Sidecar) -> Path:
    """The original is read once. Whatever happens to it afterwards, the snapshot is applied."""
    snapshot = engine.scratch / "snapshot"
    try:
        with file.open("rb") as original:
            write_private(snapshot, original.read(MAX_BYTES))
    except OSError as error:
        raise _refusal(f"Cannot copy the plan {file}: {error.strerror}.") from None
    if hashlib.sha256(snapshot.read_bytes()).hexdigest() != sidecar.sha256:
        raise _refusal(f"The SHA-256 hash of {file} is not the one in its sidecar.")
    return snapshot


def checked_plan(engine: Engine, snapshot: Path, sidecar: Sidecar) -> Plan:
    if (sidecar.engine, sidecar.engine_version) != (engine.name, engine.version):
        raise _refusal(
            f"The plan was made by {sidecar.engine} {sidecar.engine_version}, "
            f"and this is {engine.name} {engine.version}.",
            "Set TERRAFORM to the engine that made it, or plan again.",
        )
    if engine.constants and sidecar.constants:
        values = engine.scratch / "const.tfvars.json"
        write_private(values, jsontext.encode(sidecar.constants))
        engine.early_variables = [f"-var-file={values}"]
    try:
        plan = show_plan(engine, snapshot)
    except TfError as error:
        raise _refusal(f"The plan is not valid evidence. {Failure.of(error).error}") from None
    except Failure as failure:
        if not engine.stopper.requested:
            failure.code = Exit.REFUSED
        raise
    state = _unmoved_state(engine, snapshot)
    empty = state is None or state.manages_nothing
    if _changes_nothing(plan):
        # Terraform calls such a plan not applyable, yet both engines apply it.
        plan.applyable = None
    if problems := evidence_problems(plan, refreshed=sidecar.refresh, backend_empty=empty):
        raise _refusal(f"The plan is not valid evidence. {' '.join(problems)}")
    return plan


def refused_findings(review: Review) -> list[Finding]:
    return [f for f in review.findings if f.level == "block" or f.rule in _REFUSED_RULES]


def pin_variables(engine: Engine, plan: Plan, sidecar: Sidecar) -> None:
    """OpenTofu lets a value given at apply replace a default that the review showed."""
    for name, digest in inputs.auto_file_hashes().items():
        if sidecar.var_files.get(name) != digest:
            raise _refusal(
                f"{name} was added or changed after the plan, and could change what is applied."
            )
    for name in plan.variables or {}:
        variable = inputs.VARIABLE_PREFIX + name
        # The planned value may stay, for provisioners that read it from the environment.
        if os.environ.get(variable) != members(plan.variables, name).get("value"):
            engine.env.pop(variable, None)
    given = dict(inputs.given_variables("apply"))
    for name in sidecar.ephemeral_variables:
        if name not in given:
            raise _refusal(
                f"The ephemeral variable {name} was set for the plan, which does not store it.",
                f"Set {inputs.VARIABLE_PREFIX}{name}, and apply again.",
            )
        engine.env[inputs.VARIABLE_PREFIX + name] = given[name]
        engine.scrubber.inject([given[name]])


def _changes_nothing(plan: Plan) -> bool:
    resources = (each.change for each in plan.resource_changes or ())
    return all(
        each.actions == ("no-op",) for each in (*resources, *(plan.output_changes or {}).values())
    )


def _unmoved_state(engine: Engine, snapshot: Path) -> State | None:
    """The state that the plan rests on. The engine checks it once more, under its lock."""
    current = pull_state(engine)
    try:
        planned = parse_state(plan_file_state(snapshot.read_bytes()))
    except TfError:
        return current  # Only OpenTofu can look into a plan that it has encrypted.
    # Some backends make up a new lineage each time that they find nothing stored.
    if current is None or (current.serial == 0 and current.manages_nothing):
        return planned
    if planned.lineage not in ("", current.lineage):
        raise _refusal("The plan was made from another state: the lineage differs.")
    if planned.serial != current.serial:
        raise _refusal(
            f"The plan is stale: it was made from serial {planned.serial} of the state, "
            f"which is now at {current.serial}."
        )
    return planned


def _refusal(error: str, hint: str = PLAN_AGAIN) -> Failure:
    return Failure(error, hint, Exit.REFUSED)
