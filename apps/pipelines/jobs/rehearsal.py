"""A state operation's first job: try it on a private copy, and seal the result for approval."""

import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.approvals.fingerprints import fingerprints_of
from apps.approvals.starting import worker_checks_at_plan
from apps.core.actor import WORKER
from apps.pipelines.errors import EXPLAINED, JobCanceled, JobFailed
from apps.pipelines.steps import output, own_lock, private_state, watch
from apps.pipelines.steps import review as reviewing
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.continuity import Continuity
from apps.pipelines.steps.engine import StackEngine, foresee_apply
from apps.pipelines.steps.initialise import check_out, open_backend
from apps.pipelines.steps.plan_command import plan_flags, run_plan
from apps.pipelines.steps.private_state import PrivateState
from apps.pipelines.steps.state_edits import edited_state, rescue_caution, revision_in
from apps.plans.bundles import Bundle, bundle_delete, bundle_store
from apps.plans.manifest import Backend, Manifest, SealedOperation
from apps.plans.services import plan_seal, review_store
from apps.plans.storing import storable
from apps.policies.policy import Policy, policy_of
from apps.repairs import performing
from apps.repairs.models import OperationState, StateOperation
from apps.repairs.preconditions import require_possible
from apps.runs.jobs import job_end, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job
from apps.runs.selectors import last_applied
from apps.runs.transitions import run_transition
from apps.stacks.effective import rotating_names
from apps.stacks.models import Variable
from apps.states.comparing import neighbouring_secrets
from apps.states.reads import read_record
from apps.states.versions import held_version, version_prepare
from iacportal.tf.formats.events import Diagnostic
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.secrets import HIDDEN, Scrubber, shown_state_secrets, state_secrets
from iacportal.tf.masking.state_masks import certain_secrets
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.plan_review import Review
from iacportal.tf.states import surgery

Kind = StateOperation.Kind

_SETTINGS_TO_CLEAR = (
    "Afterwards plans refuse to run until an administrator has cleared the stack's workspace and "
    "backend settings."
)


@dataclass
class Rehearsal:
    # What the stack's backend holds now, and what the operation will write.
    found: bytes = b""
    content: bytes = b""
    # The plan that would follow.
    review: Review | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)


def rehearse(context: JobContext) -> Callable[[], None]:
    run, stack, operation = context.run, context.stack, context.run.state_operation
    policy = policy_of(stack)
    fingerprints = fingerprints_of(stack, context.variables, policy)
    remote = context.remote()
    with context.step("Check out"):
        engine, _ = check_out(context, remote)
    with ExitStack() as unless_sealed:
        with context.step("Open the backend"):
            backend = _open(engine, operation)
            aws = None if backend.in_portal else foresee_apply(context)
            # Before any of the configuration's code runs: the write uses this copy of the workdir.
            workdir, scratch = engine.root.workdir.path, context.folder.scratch
            bundle = bundle_store(run=run, workdir=workdir, scratch=scratch)
            unless_sealed.callback(bundle_delete, bundle)
        if operation.writes_state:
            rehearsal = _rehearse_write(engine, operation, backend, policy)
        else:
            rehearsal = _rehearse_unlock(engine, operation, backend)
        watched = watch.watch(engine, remote, since=run.commit)
        manifest = Manifest(
            run=run.pk,
            stack=stack.slug,
            planned_at=timezone.now(),
            commit=run.commit,
            path=stack.path,
            engine=engine.engine.name,
            engine_version=engine.engine.version,
            flags=[],
            emergency=run.is_emergency,
            backend=backend,
            state=revision_in(rehearsal.found),
            fingerprints=fingerprints,
            rotating_variables=rotating_names(context.variables),
            watched=watched.ids,
            watch_roots=watched.roots,
            ephemeral_variables=[],
            bundle_sha256=bundle.sha256,
            aws=aws,
            operation=SealedOperation(
                kind=operation.kind,
                found=performing.contents_fingerprint(rehearsal.found),
                result=performing.result_fingerprint(operation, rehearsal.content),
                recovers=performing.jobs_recovered_by(operation),
                only_unlocks=not operation.writes_state,
                leaves_backend=operation.kind == Kind.ADOPT_REMOTE,
            ),
        )
        unless_sealed.pop_all()
    return partial(_conclude, context.job, operation, rehearsal, manifest, bundle)


def _open(engine: StackEngine, operation: StateOperation) -> Backend:
    root = engine.root
    if operation.kind == Kind.ADOPT_REMOTE:
        if not root.module.backends:
            raise JobFailed("The configuration declares no backend. Upload a state file instead.")
        root.uses_declared_backend = True
    backend = open_backend(engine, despite_providers=operation.kind == Kind.REPLACE_PROVIDER)
    require_possible(operation, engine.context.stack, in_portal=backend.in_portal)
    if not (backend.locks or operation.kind == Kind.ADOPT_REMOTE):
        raise JobFailed(
            f"The {backend.type} backend does not lock its state as it is configured. "
            "Turn locking on (for S3, `use_lockfile = true`) and ask again."
        )
    return backend


def _rehearse_unlock(engine: StackEngine, operation: StateOperation, backend: Backend) -> Rehearsal:
    context = engine.context
    if backend.in_portal:
        return Rehearsal()
    with context.step("Find the lock's holder"):
        lock = own_lock.lock_now(engine, backend)
        if problem := own_lock.lock_problem(lock, backend, operation.lock_id):
            raise JobFailed(problem)
    since = f" on {lock.since:%d %b %Y, %H:%M %Z}" if lock.since else ""
    if lock.holder:
        operation.caution = _shown(context.scrubber, f"{lock.holder[:200]} took it{since}.")
    return Rehearsal()


def _rehearse_write(
    engine: StackEngine, operation: StateOperation, backend: Backend, policy: Policy
) -> Rehearsal:
    context, stack = engine.context, engine.context.stack
    moves_in = operation.kind == Kind.ADOPT_REMOTE
    with context.step("Rehearse on a private copy"):
        found = _held_state(context) if backend.in_portal else engine.pull_state()
        before = _held_state(context) if moves_in else found
        if found:
            context.scrubber.add(state_secrets(parse_state(found)))
        if operation.job:
            operation.caution = rescue_caution(operation, before)
        if moves_in and _has_backend_settings(context):
            operation.caution = _SETTINGS_TO_CLEAR
        copy = PrivateState(engine, "default" if moves_in else stack.workspace)
        rehearsal = Rehearsal(found, edited_state(engine, copy, operation, found, before))
        # So that what the portal could not store is refused before anyone approves it.
        version = version_prepare(run=context.run, content=rehearsal.content)
    operation.lineage, operation.serial_after = version.lineage, version.serial
    operation.serial_before = mark.serial if (mark := revision_in(before)).lineage else None
    # The old ones too: a copy of a secret can outlast the resource that marked it.
    old = certain_secrets(parse_state(found)) if found else set()
    if operation.version:
        old |= neighbouring_secrets(operation.version)
    secrets = [*state_secrets(parse_state(rehearsal.content)), *old]
    context.scrubber.add(secrets)
    marks_are_known = False
    try:
        with context.step("Plan what would follow"):
            copy.install_providers()
            with suppress(JobFailed):  # The plan says better why a state does not fit the code.
                secrets += _marked_by_providers(engine)
                marks_are_known = True
            _hide_import_id(context.scrubber, operation, secrets, marks_are_known=marks_are_known)
            _plan(engine, policy, rehearsal, _state_findings(context, operation, backend, found))
    except EXPLAINED as error:
        context.raise_if_stopped()
        operation.plan_error = _shown(context.scrubber, str(error))
        rehearsal.diagnostics = list(error.diagnostics) if isinstance(error, JobFailed) else []
        context.log(operation.plan_error)
    operation.secrets_json = json.dumps(secrets)
    _describe(context.scrubber, operation, before, rehearsal.content)
    return rehearsal


def _held_state(context: JobContext) -> bytes:
    version = held_version(context.stack)
    read_record(context.job, context.stack, version)
    return version.read() if version else b""


def _has_backend_settings(context: JobContext) -> bool:
    stack = context.stack
    has_variables = any(
        each.kind == Variable.Kind.BACKEND and not each.is_shared for each in context.variables
    )
    return has_variables or bool(stack.backend_files) or stack.workspace != "default"


def _marked_by_providers(engine: StackEngine) -> list[str]:
    shown = engine.run("show", "-json", "-no-color", *engine.early_var_args())
    secrets = shown_state_secrets(engine.output_of(shown, "read the private copy"))
    engine.context.scrubber.add(secrets)
    return secrets


def _hide_import_id(
    scrubber: Scrubber, operation: StateOperation, secrets: list[str], *, marks_are_known: bool
) -> None:
    if not operation.import_id:
        return
    if operation.import_id in secrets or not marks_are_known:
        scrubber.inject([operation.import_id])
        secrets.append(operation.import_id)
    else:
        operation.shown_import_id = operation.import_id


def _state_findings(
    context: JobContext, operation: StateOperation, backend: Backend, found: bytes
) -> list[Finding]:
    """For an edit of the state that was found. The other operations replace that state."""
    if operation.kind not in (Kind.IMPORT, Kind.MOVE, Kind.REMOVE, Kind.REPLACE_PROVIDER):
        return []
    return Continuity(context.stack, backend, revision_in(found)).findings


def _plan(
    engine: StackEngine, policy: Policy, rehearsal: Rehearsal, findings: list[Finding]
) -> None:
    context = engine.context
    result, said = run_plan(engine, plan_flags(context.run), private_state.BACKEND)
    rehearsal.review = reviewing.judge(engine, policy, findings, last_applied(context.stack)).review
    rehearsal.diagnostics = output.release(context, result, said)


def _describe(scrubber: Scrubber, operation: StateOperation, before: bytes, after: bytes) -> None:
    """Last, when the scrubber knows all that the plan has taught it."""
    move = (operation.source, operation.destination) if operation.kind == Kind.MOVE else None
    operation.affected = [
        {name: _shown(scrubber, text) for name, text in msgspec.structs.asdict(effect).items()}
        for effect in surgery.effects_between(before, after, move=move)
    ]
    if operation.kind == Kind.IMPORT:
        operation.shown_import_id = _shown(scrubber, operation.shown_import_id) or HIDDEN
        operation.suggestion = surgery.import_block(
            operation.destination, operation.shown_import_id
        )
    elif move:
        operation.suggestion = surgery.moved_block(*move)
    else:
        operation.suggestion = surgery.removed_blocks(operation.addresses)


def _shown(scrubber: Scrubber, text: str) -> str:
    return storable(scrubber.text(text))


def _conclude(
    job: Job, operation: StateOperation, rehearsal: Rehearsal, manifest: Manifest, bundle: Bundle
) -> None:
    purpose = OperationState.Purpose.REHEARSED
    sealed = OperationState(stack=job.stack, operation=operation, purpose=purpose)
    sealed.seal(rehearsal.content)
    with transaction.atomic():
        job = job_lock(job)
        run = job.run
        if job.state == Job.State.SUCCEEDED:
            return
        if job.state != Job.State.RUNNING or job.cancel_requested_at:
            bundle_delete(bundle)
            raise JobCanceled
        operation.save()
        sealed.save()
        if rehearsal.review:
            review_store(run=run, review=rehearsal.review)
        run.diagnostics = msgspec.to_builtins(rehearsal.diagnostics)
        run.save(update_fields=["diagnostics"])
        plan_seal(run=run, manifest=manifest, bundle=bundle, commits=[])
        worker_checks_at_plan(run, evidence_problems=[])
        job_end(job, Job.State.SUCCEEDED)
        run_transition(actor=WORKER, run=run, to=Status.NEEDS_APPROVAL)
