"""A state operation's second job: the gate, then the approved content and nothing else."""

import json
from collections.abc import Callable
from functools import partial

from apps.approvals import gate
from apps.core.actor import WORKER
from apps.inventory.services import inventory_replace
from apps.pipelines.errors import EXPLAINED, JobCanceled, JobFailed
from apps.pipelines.jobs import apply
from apps.pipelines.steps import gate as gating
from apps.pipelines.steps import own_lock, read_back
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.state_edits import complaint, revision_in
from apps.pipelines.worker.reporter import persistently
from apps.plans.manifest import Manifest, StateRevision
from apps.repairs import performing
from apps.repairs.models import OperationState, StateOperation
from apps.runs.jobs import apply_exit_record
from apps.states.versions import snapshot_keep
from iacportal.tf.formats.state import parse_state, state_header, with_header
from iacportal.tf.states import surgery

_PUSHED_FILE = ".terraform/iacportal.tfstate"
_NO_RESOURCE = "terraform_data.zz_iacportal"
_UNCERTAIN = (
    "Compare the backend with the stack's state history, which has the backup. The stack takes no "
    "applies until its state is confirmed from its page."
)


def perform(context: JobContext) -> Callable[[], None]:
    operation = context.run.state_operation
    with context.step("Pass the gate"):
        engine, content, found = _open_and_check(context, operation)
    manifest = context.run.sealed_plan.manifest
    in_portal = manifest.backend.in_portal
    with context.step(str(operation)):
        if in_portal and not operation.writes_state:
            _unless_called_off(performing.held_lock_release(context.job, operation))
        elif not operation.writes_state:
            _unlock(engine, operation, manifest)
        elif in_portal or operation.kind in operation.ADOPTIONS:
            _unless_called_off(performing.held_state_write(context.job, operation, content))
        else:
            _push(engine, operation, content, found)
    if operation.written:
        with context.step("Take stock"):
            context.log(f"The state is at serial {operation.written.serial}.")
            context.scrubber.add(json.loads(operation.secrets_json))
            state = parse_state(operation.written.read())
            inventory_replace(stack=context.stack, state=state, scrubber=context.scrubber)
    return partial(apply.conclude, context.job, [])


def _open_and_check(
    context: JobContext, operation: StateOperation
) -> tuple[StackEngine, bytes, bytes]:
    """An engine, the approved content, and what an own backend holds now."""
    manifest, binary = gating.open_bundle(context)
    sealed, backend = manifest.operation, manifest.backend
    assert sealed is not None
    with gating.checking(context, gate.REHEARSAL) as problems:
        content = performing.stored_state(operation, OperationState.Purpose.REHEARSED)
        if performing.result_fingerprint(operation, content) != sealed.result:
            problems.append("What is stored is not what was approved. Tell an administrator.")
        engine = gating.engine_on_bundle(context, binary)
        if not backend.in_portal:
            engine.restore_providers()
    gating.check_code(context, manifest)
    if backend.in_portal:
        return engine, content, b""
    gating.take_apply_identity(engine, manifest)
    engine.connect_state(in_portal=False, backend_type=backend.type)
    if not operation.writes_state:
        with gating.checking(context, gate.LOCK) as problems:
            lock = own_lock.lock_now(engine, backend)
            problem = own_lock.lock_problem(lock, backend, operation.lock_id)
            problems.append(context.scrubber.text(problem))
        return engine, content, b""
    with gating.checking(context, gate.STATE) as problems:
        found = _pull_once_unlocked(engine)
        if problem := gate.state_problem(manifest.state, revision_in(found), again=gate.ASK_AGAIN):
            problems.append(problem)
        elif performing.contents_fingerprint(found) != sealed.found:
            problems.append(f"The state was overwritten under the same serial. {gate.ASK_AGAIN}")
        problems.append(gating.shared_state_problem(engine))
    return engine, content, found


def _pull_once_unlocked(engine: StackEngine) -> bytes:
    """Wait for any writer now, so that what it writes is compared and the push need not wait."""
    wait = f"-lock-timeout={engine.context.stack.lock_timeout_seconds}s"
    # A dry run takes the lock and lets it go, and starts no provider.
    args = ["state", "rm", "-dry-run", "-no-color", wait, *engine.early_var_args(), _NO_RESOURCE]
    waited = engine.run(*args)
    found = engine.pull_state()
    # It also fails on a backend that holds no state.
    if revision_in(found) != StateRevision():
        engine.output_of(waited, "take the state's lock")
    return found


def _push(engine: StackEngine, operation: StateOperation, content: bytes, found: bytes) -> None:
    """Until it is known what the backend holds, no exit is recorded, and that blocks the stack."""
    context, job, prior = engine.context, engine.context.job, revision_in(found)
    if prior != StateRevision():
        operation.backup = snapshot_keep(run=context.run, content=found)
        operation.save(update_fields=["backup"])
    # The engine compares serials under the lock. With just one more than was found, it refuses
    # if anybody has written since.
    content = with_header(content, serial=prior.serial + 1, lineage=state_header(content).lineage)
    engine.root.workdir.write(engine.root.path(_PUSHED_FILE), content)
    _unless_called_off(performing.operation_start(job, operation))
    context.limit_time(context.stack.apply_timeout_seconds)
    # Whoever has taken the lock since the comparison is about to write.
    no_wait = "-lock-timeout=0s"
    args = ["state", "push", "-no-color", no_wait, *engine.early_var_args(), _PUSHED_FILE]
    result = engine.run(*args, watch=partial(context.follow, writes_state=True))
    try:
        now = engine.pull_state(watch=read_back.wait_out)
        mark, holds = revision_in(now), surgery.contents_of(now)
    except EXPLAINED as error:
        raise JobFailed(f"The push could not be verified. {error} {_UNCERTAIN}") from None
    is_same_line = mark.lineage == prior.lineage or not prior.lineage
    if holds == surgery.contents_of(content) and is_same_line and mark.serial > prior.serial:
        written = persistently(partial(snapshot_keep, run=context.run, content=now))
        persistently(partial(performing.operation_done, job, operation, written))
    elif result.exit_code == 1:
        persistently(partial(apply_exit_record, actor=WORKER, job=job, exit_code=1))
        if mark != prior:
            raise JobFailed(
                f"Someone else wrote the state just before the push, and it is at serial "
                f"{mark.serial}. Their write is untouched. {gate.ASK_AGAIN}"
            )
        said = complaint(engine, result, operation)
        raise JobFailed(
            f"The backend did not take the state, and is at serial {mark.serial}. {said}"
        )
    else:
        raise JobFailed(f"After the push, the backend holds other content. {_UNCERTAIN}")


def _unlock(engine: StackEngine, operation: StateOperation, manifest: Manifest) -> None:
    job, lock_id = engine.context.job, operation.lock_id
    _unless_called_off(performing.operation_start(job, operation))
    try:
        args = ["force-unlock", "-no-color", "-force", *engine.early_var_args(), "--", lock_id]
        result = engine.run(*args, watch=read_back.wait_out)
        if result.exit_code != 0:
            raise JobFailed(f"The lock was not released. {complaint(engine, result, operation)}")
        lock = own_lock.lock_now(engine, manifest.backend, watch=read_back.wait_out)
        if lock.held and lock.id == lock_id:
            raise JobFailed("The backend still holds the lock. Release it at the backend itself.")
    except EXPLAINED:
        # No state was written, so the stack needs no recovery.
        persistently(partial(apply_exit_record, actor=WORKER, job=job, exit_code=1))
        raise
    persistently(partial(performing.operation_done, job, operation, None))


def _unless_called_off(started: bool) -> None:
    if not started:
        raise JobCanceled
