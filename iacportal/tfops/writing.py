"""The failure of a command that writes state, and so may have made secrets or lost the state."""

import os
import tempfile
from collections.abc import Mapping

from iacportal.tf.formats.events import ResourceProgress
from iacportal.tfops.engine import Engine, Step
from iacportal.tfops.failures import failure_of
from iacportal.tfops.inputs import ERRORED_STATE
from iacportal.tfops.outcome import Failure
from iacportal.tfops.reading import learn_state_secrets, learn_unsaved_secrets


def write_failure(
    engine: Engine, step: Step, command: str, progress: Mapping[str, ResourceProgress] | None = None
) -> Failure:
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
