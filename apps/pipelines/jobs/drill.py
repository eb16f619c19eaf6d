"""The recovery drill: an old state, a refresh-only plan, and no word to the live backend."""

from collections.abc import Callable
from functools import partial

import msgspec

from apps.drills.models import Drill
from apps.drills.services import drill_store
from apps.pipelines.steps import output
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.initialise import check_out
from apps.pipelines.steps.plan_command import run_plan
from apps.pipelines.steps.private_state import use_private_copy
from apps.runs.checks import check_finish
from apps.runs.models import Run
from apps.states.comparing import neighbouring_secrets
from apps.states.history import version_get
from apps.states.reads import read_record
from iacportal.tf.formats.events import Diagnostic
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.secrets import learn_state
from iacportal.tf.masking.state_masks import certain_secrets
from iacportal.tf.states.drill import DrillReport, drill_report


def drill(context: JobContext) -> Callable[[], None]:
    version, scrubber = Drill.objects.get(run=context.run).version, context.scrubber
    with context.step("Check out"):
        engine, _ = check_out(context, context.remote())
    with context.step("Restore a scratch copy"):
        read_record(context.job, context.stack, version)
        content = version.read()
        restored = parse_state(content)
        current = parse_state(version_get(context.stack, None).read())
        for state in (restored, current):
            learn_state(scrubber, state)
            scrubber.add(certain_secrets(state))
        scrubber.add(neighbouring_secrets(version))
        context.log(f"State: a scratch copy of serial {version.serial}")
        backend = use_private_copy(engine, content)
    with context.step("Compare with reality"):
        result, said = run_plan(engine, ["-refresh-only"], backend)
        plan = engine.read_plan()
        diagnostics = output.release(context, result, said)
        report = drill_report(plan, restored=restored, current=current, scrubber=scrubber)
    return partial(check_finish, context.job, partial(_store, report, diagnostics))


def _store(report: DrillReport, diagnostics: list[Diagnostic], run: Run) -> None:
    drill_store(run, report=report)
    run.diagnostics = msgspec.to_builtins(diagnostics)
    run.save(update_fields=["diagnostics"])
