"""The apply job: the gate, the approved plan file and nothing else, then the proof."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

import msgspec
from django.db import transaction

from apps.approvals import gate
from apps.approvals.starting import Refused, apply_start
from apps.core.actor import WORKER
from apps.pipelines.errors import EXPLAINED, JobCanceled, JobFailed
from apps.pipelines.folder import APPLY_RECORD, JobFolder
from apps.pipelines.steps import gate as gating
from apps.pipelines.steps import output, read_back, verify
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.progress import ApplyProgress, IdSecrets
from apps.pipelines.steps.room import room_needed, room_reserve
from apps.pipelines.steps.root import ERRORED_STATE, PLAN_FILE, RootModule
from apps.pipelines.worker.reporter import persistently
from apps.pipelines.worker.salvage import Collected, apply_collect
from apps.plans.manifest import Manifest
from apps.repairs.models import StateOperation
from apps.repairs.services import repair_perform
from apps.runs.jobs import job_end, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import ORDERLY_EXIT_CODES, Job
from apps.runs.transitions import run_transition
from apps.stacks.models import Stack
from apps.stacks.services.variables import secrets_remember
from apps.verification.applied import state_only_changes_confirm
from apps.verification.report import Report
from apps.verification.services import verification_record
from iacportal.files import write_private
from iacportal.tf.engine.session import Result
from iacportal.tf.formats.events import Diagnostic, Event
from iacportal.tf.formats.plan import Plan
from iacportal.tf.language import varfiles
from iacportal.tf.masking.created_ids import unsafe_id_addresses
from iacportal.tf.masking.secrets import plan_secrets

_RESCUED = (
    "The backend did not take the new state. The portal has rescued it, and this stack takes no "
    "applies until it is recovered from the stack's page."
)
_LOST = (
    "The new state was lost: the backend did not take it, and the engine left no copy that can be "
    "read. This stack takes no applies until it is recovered from the stack's page."
)


class _Precautions:
    """Against a full disk and a crash. They rest on the plan, which is too large to keep."""

    def learn(self, plan: Plan) -> None:
        self.room = room_needed(plan)
        self.id_secrets = IdSecrets(plan_secrets(plan), sorted(unsafe_id_addresses(plan)))

    def take(self, folder: JobFolder) -> None:
        write_private(folder.id_secrets_file, msgspec.json.encode(self.id_secrets).decode())
        room_reserve(folder, self.room)


@dataclass(frozen=True)
class _Outcome:
    result: Result
    said: list[Event]
    collected: Collected


def apply(context: JobContext) -> Callable[[], None]:
    """Do the work, and return what commits its result."""
    with context.step("Pass the gate"):
        precautions = _Precautions()
        engine = gating.open_and_check(context, on_plan=precautions.learn)
        manifest = context.run.sealed_plan.manifest
        _require_no_operation_since(context.stack, manifest)
        secrets_remember(context.stack, context.variables)
        var_files = _take_auto_var_files(engine.root)
        precautions.take(context.folder)
        if not apply_start(context.job):
            raise JobCanceled
    with context.step("Apply"):
        progress = ApplyProgress(context.scrubber, precautions.id_secrets.unsafe_addresses)
        outcome = _run_apply(engine, manifest, progress)
        if outcome.result.exit_code != 0:
            _fail(engine, manifest, outcome, progress)
    with context.step("Read the state back"):
        diagnostics, state_is_read = _read_back(engine, manifest, outcome)
    report = verify.verify(engine, var_files=var_files, state_is_read=state_is_read)
    return partial(conclude, context.job, diagnostics, report)


def repair(context: JobContext) -> Callable[[], None]:
    with context.step("Pass the gate and repair"):
        if not repair_perform(context.job):
            raise JobCanceled
        context.log(str(context.run.repair))
    return partial(conclude, context.job, [])


def _require_no_operation_since(stack: Stack, manifest: Manifest) -> None:
    """After an own backend has gone back, an operation can bring it to the plan's serial again."""
    written = StateOperation.objects.filter(run__stack=stack, written__isnull=False)
    if operation := written.filter(run__ended_at__gt=manifest.planned_at).first():
        problem = f"Since this plan, run {operation.run_id} changed the state. {gate.PLAN_AGAIN}"
        raise Refused(gate.STATE, problem)


def _take_auto_var_files(root: RootModule) -> dict[str, bytes]:
    """OpenTofu would let these change a variable that was at its default when it planned."""
    names = varfiles.auto_var_files(root.names)
    contents = {n: root.read(n) or b"" for n in names if not root.workdir.is_dir(root.path(n))}
    for name in names:
        root.remove(name)
    return contents


def _run_apply(engine: StackEngine, manifest: Manifest, progress: ApplyProgress) -> _Outcome:
    context = engine.context
    engine.root.remove(ERRORED_STATE)
    ephemeral = [engine.values[n] for n in manifest.ephemeral_variables if n in engine.values]
    said: list[Event] = []

    def on_events(events: Sequence[Event]) -> None:
        said.extend(events)
        progress.follow(events)
        context.reporter.update(**progress.columns())

    context.limit_time(context.stack.apply_timeout_seconds)
    context.folder.mark_applying(context.stack.path)
    result = engine.run(
        "apply",
        "-json",
        "-input=false",
        f"-lock-timeout={context.stack.lock_timeout_seconds}s",
        *engine.file_arg("-var-file", "ephemeral.tfvars", ephemeral),
        PLAN_FILE,
        watch=partial(context.follow, on_events=on_events, writes_state=True),
        record=APPLY_RECORD,
    )
    collect = partial(apply_collect, context.folder, context.job, result.exit_code, result.stdout)
    collected = persistently(collect)
    if collected.was_saved:
        progress.forget_ids()
        context.reporter.update(**progress.columns())
    output.record_lock_wait(context, said, in_portal=manifest.backend.in_portal)
    return _Outcome(result, said, collected)


def _fail(
    engine: StackEngine, manifest: Manifest, outcome: _Outcome, progress: ApplyProgress
) -> NoReturn:
    context = engine.context
    # Now, because reading back takes time, and a later cancel did not cause this failure.
    canceled, out_of_time = context.reporter.cancel_requested, context.out_of_time
    diagnostics, state_is_read = _read_back(engine, manifest, outcome)
    if outcome.collected.rescued:
        raise JobFailed(_RESCUED, diagnostics)
    if outcome.collected.is_lost:
        raise JobFailed(_LOST)
    if state_is_read:
        persistently(partial(state_only_changes_confirm, context.run, progress))
        context.reporter.update(**progress.columns())
    if canceled:
        raise JobCanceled
    if out_of_time:
        limit = context.stack.apply_timeout_seconds
        message = f"The apply was stopped at the stack's time limit of {limit} s."
        raise JobFailed(f"{message} Plan again to see what is left.", diagnostics)
    raise output.failure("The apply", outcome.result, diagnostics)


def _read_back(
    engine: StackEngine, manifest: Manifest, outcome: _Outcome
) -> tuple[list[Diagnostic], bool]:
    """Also tells whether it worked. Nothing that goes wrong here changes the apply's result."""
    context, result, collected = engine.context, outcome.result, outcome.collected
    diagnostics, state_is_read = None, False
    try:
        read_back.learn_applied_secrets(engine, collected.rescued, watch=read_back.wait_out)
        if result.exit_code in ORDERLY_EXIT_CODES and not collected.is_lost:
            diagnostics = output.release(context, result, outcome.said)
        persistently(
            partial(read_back.take_stock, engine, manifest.backend, watch=read_back.wait_out)
        )
        state_is_read = True
    except (*EXPLAINED, OSError) as error:
        problem = f"{error.strerror}." if isinstance(error, OSError) else error
        context.log(f"{problem} The next plan will bring the inventory up to date.")
    if diagnostics is None:
        context.log("The engine's output is withheld: without its state, secrets cannot be told.")
    return diagnostics or [], state_is_read


@transaction.atomic
def conclude(job: Job, diagnostics: list[Diagnostic], report: Report | None = None) -> None:
    job = job_lock(job)
    if job.state == Job.State.RUNNING:
        job.run.diagnostics = msgspec.to_builtins(diagnostics)
        job.run.save(update_fields=["diagnostics"])
        job_end(job, Job.State.SUCCEEDED)
        if report:
            verification_record(run=job.run, report=report)
        run_transition(actor=WORKER, run=job.run, to=Status.APPLIED)
