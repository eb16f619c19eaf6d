"""Plans and states, read through the engine. Its scrubber learns the secrets in each."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from iacportal.tf.errors import TfError
from iacportal.tf.formats.events import ResourceProgress
from iacportal.tf.formats.origin import Origin
from iacportal.tf.formats.plan import Plan, parse_engine_plan
from iacportal.tf.formats.plan_file import plan_file_errored
from iacportal.tf.formats.state import State, parse_state
from iacportal.tf.masking.secrets import plan_secrets, shown_state_secrets, state_secrets
from iacportal.tfops.engine import Engine, Step
from iacportal.tfops.failures import failure_of
from iacportal.tfops.inputs import ERRORED_STATE
from iacportal.tfops.outcome import Failure
from iacportal.tools.capabilities import PLAN_JSON_HAS_ERRORED


def show_plan(engine: Engine, file: Path) -> Plan:
    # OpenTofu takes its variables from the plan.
    run = engine.run_with_variables if engine.constants else engine.run
    step = run("show", "-json", "-no-color", str(file))
    if step.exit_code:
        raise failure_of(engine, step, "show")
    plan = parse_engine_plan(step.stdout)
    plan.origin = _origin()
    engine.scrubber.add(plan_secrets(plan))
    if engine not in PLAN_JSON_HAS_ERRORED:
        plan.stated_errored = plan_file_errored(file.read_bytes())
    return plan


def _origin() -> Origin:
    """A checkout is often new for each run, while the rest of this machine lasts."""
    here = Path.cwd()
    checkout = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    return Origin(cwd=str(here), scratch_folders=(str(checkout),), is_local=True)


def pull_state(engine: Engine) -> State | None:
    step = engine.run_with_variables("state", "pull", "-no-color")
    if step.exit_code:
        raise failure_of(engine, step, "state pull")
    if not step.stdout.strip():
        return None
    state = parse_state(step.stdout)
    engine.scrubber.add(state_secrets(state))
    return state


def learn_state_secrets(engine: Engine) -> bool:
    """Whether the state could be read, after a step that may have quoted it."""
    try:
        if pull_state(engine):
            # It adds the marks of the providers' schemas.
            shown = engine.run_with_variables("show", "-json", "-no-color")
            engine.scrubber.add(shown_state_secrets(shown.stdout))
    except (Failure, TfError):
        return False
    return True


def learn_unsaved_secrets(engine: Engine) -> bool:
    try:
        engine.scrubber.add(state_secrets(parse_state(ERRORED_STATE.read_bytes())))
    except (OSError, TfError):
        return False
    return True


def write_failure(
    engine: Engine, step: Step, command: str, progress: Mapping[str, ResourceProgress] | None = None
) -> Failure:
    """A command that writes state may have made secrets, or lost the state."""
    known = learn_state_secrets(engine)
    if step.left_state_unsaved:
        known = learn_unsaved_secrets(engine)
    failure = failure_of(engine, step, command, progress=progress, secrets_known=known)
    if step.left_state_unsaved and not ERRORED_STATE.is_file():
        descriptor, name = tempfile.mkstemp(prefix="tfops-unsaved-state-")
        with os.fdopen(descriptor, "wb") as file:
            file.write(step.stdout + step.stderr.encode())
        failure.hint += f" The engine's output has the only copy of the new state: it is in {name}."
    return failure
