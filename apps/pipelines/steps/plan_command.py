"""The engine's `plan`, as every kind of job runs it."""

from contextlib import suppress
from functools import partial

from apps.pipelines.errors import EXPLAINED, JobFailed
from apps.pipelines.steps import output, read_back
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.root import BACKEND_RECORD, PLAN_FILE
from apps.plans.manifest import Backend
from apps.runs.models import Run
from iacportal.tf.engine.session import Result
from iacportal.tf.formats.events import Event
from iacportal.tools.lockfile import LOCK_FILE

_MODE_FLAGS = {Run.Mode.DESTROY.value: ["-destroy"], Run.Mode.REFRESH_ONLY.value: ["-refresh-only"]}
# The gate relies on these before the apply starts, with the apply's credentials at hand.
_SET_BY_INIT = (BACKEND_RECORD, LOCK_FILE, ".terraform/environment")
HAS_CHANGES = 2
# Where no later command takes it for part of the configuration.
GENERATED_FILE = ".terraform/generated.tf"


def plan_flags(run: Run) -> list[str]:
    replace = [f"-replace={address}" for address in run.replace]
    targets = [f"-target={address}" for address in run.targets]
    generate = [f"-generate-config-out={GENERATED_FILE}"] if run.generates_config else []
    return ["-refresh=true", *_MODE_FLAGS.get(run.mode, []), *replace, *targets, *generate]


def plan_args(engine: StackEngine, flags: list[str]) -> list[str]:
    return [
        "plan",
        "-json",
        "-input=false",
        "-detailed-exitcode",
        f"-out={PLAN_FILE}",
        f"-lock-timeout={engine.context.stack.lock_timeout_seconds}s",
        *flags,
        *engine.var_args(),
    ]


def run_plan(engine: StackEngine, flags: list[str], backend: Backend) -> tuple[Result, list[Event]]:
    context, root = engine.context, engine.root
    engine.follow_code()
    trusted = [root.read(name) for name in _SET_BY_INIT]
    said: list[Event] = []
    result = engine.run(
        *plan_args(engine, flags), watch=partial(context.follow, on_events=said.extend)
    )
    output.record_lock_wait(context, said, in_portal=backend.in_portal)
    context.raise_if_stopped()
    if [root.read(name) for name in _SET_BY_INIT] != trusted:
        raise JobFailed(
            "A program that the configuration ran changed the backend or provider records in the "
            "workdir. Find it among the `external` data sources and providers, and remove it."
        )
    if result.exit_code not in (0, HAS_CHANGES):
        # A failed plan often still writes its file, and only that marks what it has read.
        with suppress(*EXPLAINED):
            engine.read_plan()
        read_back.learn_stored_secrets(context)
        raise output.failure("The plan", result, output.release(context, result, said))
    return result, said
