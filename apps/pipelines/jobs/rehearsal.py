"""A state operation's first job: try it on a private copy, and seal the result for approval."""

import json
from contextlib import suppress
from functools import partial

import msgspec

from apps.core.text import storable
from apps.pipelines.errors import EXPLAINED, JobFailed
from apps.pipelines.portal import Rehearsal, RehearsalNotes, Rehearsed
from apps.pipelines.spec import Operation, RehearsalTask
from apps.pipelines.steps import own_lock, review, seal
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine, plan_flags, revision_in
from apps.pipelines.steps.execution_mode import require_local_execution
from apps.pipelines.steps.initialise import check_out, open_backend
from apps.pipelines.steps.planning import replaced_state_findings, run_plan
from apps.pipelines.steps.private_state import PrivateState
from apps.pipelines.steps.state_edits import edited_state, rescue_caution
from apps.plans.manifest import Backend
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.secrets import HIDDEN, shown_state_secrets, state_secrets
from iacportal.tf.masking.state_masks import certain_secrets
from iacportal.tf.states import surgery

_SETTINGS_TO_CLEAR = (
    "Afterwards plans refuse to run until an administrator has cleared the stack's backend "
    "settings."
)


def rehearse(job: JobContext, task: RehearsalTask) -> Rehearsed:
    with job.step("Check out"):
        engine, checkout = check_out(job)
    with job.step("Open the backend"):
        backend = _open(job, engine, task.operation)
        aws = None if backend.in_portal else job.portal.foresee_apply()
        # Before any of the configuration's code runs: the write uses this copy of the workdir.
        bundle_sha256 = job.portal.store_bundle(job.folder.workdir.path, job.folder.scratch)
    if task.operation.writes_state:
        rehearsal = _rehearse_write(job, engine, task, backend)
    else:
        rehearsal = _rehearse_unlock(job, engine, task.operation, backend)
    manifest = seal.manifest_of(
        job,
        engine,
        task.basis,
        watched=seal.watch(job, engine, checkout.commit, since=checkout.commit),
        backend=backend,
        state=revision_in(rehearsal.found),
        bundle_sha256=bundle_sha256,
        aws=aws,
    )
    return Rehearsed(rehearsal, manifest)


def _open(job: JobContext, engine: StackEngine, operation: Operation) -> Backend:
    if operation.kind == "adopt_remote":
        if not engine.root.module.backends:
            raise JobFailed("The configuration declares no backend. Upload a state file instead.")
        engine.root.uses_declared_backend = True
    backend = open_backend(job, engine, despite_providers=operation.kind == "replace_provider")
    job.portal.require_possible(in_portal=backend.in_portal)
    if operation.kind == "adopt_remote":
        return backend  # It only reads from there.
    if not backend.in_portal:
        require_local_execution(job, engine)
    if not backend.locks:
        raise JobFailed(
            f"The {backend.type} backend does not lock its state as it is configured. "
            "Turn locking on (for S3, `use_lockfile = true`, or `dynamodb_table` before "
            "version 1.10) and ask again."
        )
    return backend


def _rehearse_unlock(
    job: JobContext, engine: StackEngine, operation: Operation, backend: Backend
) -> Rehearsal:
    if backend.in_portal:
        return Rehearsal()
    with job.step("Find the lock's holder"):
        lock = own_lock.lock_now(engine, backend)
        if problem := own_lock.lock_problem(lock, backend, operation.lock_id):
            raise JobFailed(problem)
    since = f" on {lock.since:%d %b %Y, %H:%M %Z}" if lock.since else ""
    caution = _shown(job, f"{lock.holder[:200]} took it{since}.") if lock.holder else ""
    return Rehearsal(notes={"caution": caution})


def _rehearse_write(
    job: JobContext, engine: StackEngine, task: RehearsalTask, backend: Backend
) -> Rehearsal:
    operation, notes = task.operation, RehearsalNotes()
    moves_in = operation.kind == "adopt_remote"
    with job.step("Rehearse on a private copy"):
        held = partial(job.portal.read_state, "held", audit=True)
        found = held() if backend.in_portal else engine.pull_state()
        before = held() if moves_in else found
        if found:
            job.scrubber.add(state_secrets(parse_state(found)))
        if task.rescue:
            notes["caution"] = rescue_caution(job, task.rescue, backend, before)
        if moves_in and _has_backend_settings(job):
            notes["caution"] = _SETTINGS_TO_CLEAR
        copy = PrivateState(job, engine)
        content = edited_state(job, engine, task, copy, backend=backend, found=found, before=before)
    rehearsal = Rehearsal(found, content, notes)
    notes["serial_before"] = prior.serial if (prior := revision_in(before)).lineage else None
    # The old ones too: a copy of a secret can outlast the resource that marked it.
    old = certain_secrets(parse_state(found)) if found else set()
    secrets = [*state_secrets(parse_state(content)), *(old | task.old_secrets)]
    job.scrubber.add(secrets)
    shown_id = ""
    try:
        with job.step("Plan what would follow"):
            copy.install_providers()
            shown_id = _learn_secrets(job, engine, operation.import_id, secrets)
            findings = []
            # These edit the state that was found. The others replace it.
            if operation.kind in ("import", "mv", "rm", "untaint", "replace_provider"):
                continuity = job.portal.continuity(backend, revision_in(found))
                findings = replaced_state_findings(continuity)
            result, said = run_plan(job, engine, plan_flags(job.run), in_portal=False)
            rehearsal.review = review.judge(job, engine, task.basis, findings).review
            rehearsal.diagnostics = job.release(result, said)
    except EXPLAINED as error:
        job.raise_if_stopped()
        notes["plan_error"] = _shown(job, str(error))
        rehearsal.diagnostics = list(error.diagnostics) if isinstance(error, JobFailed) else []
        job.log(notes["plan_error"])
    notes["secrets_json"] = json.dumps(secrets)
    notes.update(_described(job, operation, shown_id, before, content))
    return rehearsal


def _has_backend_settings(job: JobContext) -> bool:
    own = [each for each in job.spec.variables["plan"] if not each.is_shared]
    has_variables = any(each.kind == "backend" for each in own)
    return has_variables or bool(job.stack.backend_files)


def _learn_secrets(job: JobContext, engine: StackEngine, import_id: str, secrets: list[str]) -> str:
    """Add what providers mark to `secrets`. Returns the import's ID, if it is surely not one."""
    with suppress(JobFailed):  # The plan says better why a state does not fit the code.
        shown = engine.run("show", "-json", "-no-color", *engine.early_var_args())
        marked = shown_state_secrets(engine.output_of(shown, "read the private copy"))
        job.scrubber.add(marked)
        secrets += marked
        if import_id not in secrets:
            return import_id
    if import_id:
        job.scrubber.inject([import_id])
        secrets.append(import_id)
    return ""


def _described(
    job: JobContext, operation: Operation, shown_id: str, before: bytes, after: bytes
) -> RehearsalNotes:
    """Last, when the scrubber knows all that the plan has taught it."""
    move = (operation.source, operation.destination) if operation.kind == "mv" else None
    affected = [
        {name: _shown(job, text) for name, text in msgspec.structs.asdict(effect).items()}
        for effect in surgery.effects_between(before, after, move=move)
    ]
    if operation.kind == "import":
        shown_id = _shown(job, shown_id) or HIDDEN
        suggestion = surgery.import_block(operation.destination, shown_id)
    elif move:
        suggestion = surgery.moved_block(*move)
    else:
        suggestion = surgery.removed_blocks(operation.addresses) if operation.kind == "rm" else ""
    return {"affected": affected, "shown_import_id": shown_id, "suggestion": suggestion}


def _shown(job: JobContext, text: str) -> str:
    return storable(job.scrubber.text(text))
