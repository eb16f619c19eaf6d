"""The plan job: from a commit to a masked diff and a sealed bundle."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.approvals.fingerprints import fingerprints_of
from apps.approvals.services import run_refresh
from apps.core.actor import WORKER
from apps.pipelines import output, readback
from apps.pipelines.context import JobContext
from apps.pipelines.engine import StackEngine, mark_of
from apps.pipelines.errors import EXPLAINED, JobCanceled, JobFailed
from apps.pipelines.initialising import check_out, initialise
from apps.pipelines.root import BACKEND_RECORD, PLAN_FILE
from apps.plans.bundles import Bundle, bundle_delete, bundle_store
from apps.plans.manifest import Backend, Manifest
from apps.plans.services import plan_seal, review_store
from apps.runs import lifecycle
from apps.runs.jobs import job_end, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.selectors import last_applied
from apps.runs.transitions import run_transition
from apps.stacks.services.stacks import files_in_repository
from iacportal.git import Commit
from iacportal.tf.engine import Result
from iacportal.tf.events import Diagnostic, Event
from iacportal.tf.findings import Finding
from iacportal.tf.plan import Plan, parse_plan
from iacportal.tf.review import Review, review_plan
from iacportal.tf.secrets import plan_secrets
from iacportal.tf.state import parse_state, plan_file_state
from iacportal.tools.lockfile import LOCK_FILE

_MODE_FLAGS = {Run.Mode.DESTROY.value: ["-destroy"], Run.Mode.REFRESH_ONLY.value: ["-refresh-only"]}
# The gate relies on these before the apply starts, with the apply's credentials at hand.
_SET_BY_INIT = (BACKEND_RECORD, LOCK_FILE, ".terraform/environment")
_HAS_CHANGES = 2
_UNFORMATTED = 3


@dataclass(frozen=True)
class Seal:
    manifest: Manifest
    bundle: Bundle
    commits: list[Commit]


def plan(context: JobContext) -> Callable[[], None]:
    """Do the work, and return what commits its result."""
    run, stack = context.run, context.stack
    fingerprints = fingerprints_of(stack, context.variables)
    remote = context.remote()
    with context.step("Check out"):
        engine, findings = check_out(context, remote)
    with context.step("Initialise"):
        backend, backend_findings = initialise(engine)
        watch_roots = _watch_roots(engine)
    with context.step("Check formatting"):
        findings += [*backend_findings, *_format_findings(engine)]
    with context.step("Plan"):
        flags = _flags(run)
        result, said = _run_plan(engine, flags, backend)
    bundle = None
    try:
        with context.step("Seal and review"):
            if run.kind == Run.Kind.PLAN and result.exit_code == _HAS_CHANGES:
                # Before `show`, which starts providers: they could swap the file after it is read.
                workdir, scratch = engine.root.workdir.path, context.folder.scratch
                bundle = bundle_store(run=run, workdir=workdir, scratch=scratch)
            prior = mark_of(parse_state(plan_file_state(engine.root.read(PLAN_FILE) or b"")))
            destroy = run.mode == Run.Mode.DESTROY
            review = review_plan(show_plan(engine), scrubber=context.scrubber, destroy=destroy)
            diagnostics = output.release(context, result, said)
            review.findings += [*findings, *readback.after_plan(engine, backend, prior)]
            if bundle is None:
                return partial(_conclude, context.job, review, diagnostics, None)
            manifest = Manifest(
                run=run.pk,
                stack=stack.slug,
                planned_at=timezone.now(),
                commit=run.commit,
                path=stack.path,
                engine=engine.engine.name,
                engine_version=engine.engine.version,
                flags=flags,
                backend=backend,
                state=prior,
                fingerprints=fingerprints,
                watched=remote.watch(run.commit, watch_roots),
                watch_roots=watch_roots,
                ephemeral_variables=[
                    name for name, each in engine.root.module.variables.items() if each.ephemeral
                ],
                bundle_sha256=bundle.sha256,
            )
            since = applied.commit if (applied := last_applied(stack)) else None
            commits = remote.commits(run.commit, since=since, paths=watch_roots)
    except BaseException:
        if bundle:
            bundle_delete(bundle)
        raise
    return partial(_conclude, context.job, review, diagnostics, Seal(manifest, bundle, commits))


def show_plan(engine: StackEngine) -> Plan:
    shown = engine.run_bare("show", "-json", "-no-color", PLAN_FILE)
    return parse_plan(engine.output_of(shown, "read the plan file"))


def _flags(run: Run) -> list[str]:
    replace = [f"-replace={address}" for address in run.replace]
    return ["-refresh=true", *_MODE_FLAGS.get(run.mode, []), *replace]


def _watch_roots(engine: StackEngine) -> list[str]:
    stack = engine.context.stack
    files = files_in_repository(stack, [*stack.var_files, *stack.backend_files])
    return sorted({stack.path, *engine.root.local_module_paths(), *files, *stack.watch_paths})


def _format_findings(engine: StackEngine) -> list[Finding]:
    result = engine.run_bare("fmt", "-check", "-no-color")
    if result.exit_code != _UNFORMATTED:
        return []
    names = ", ".join(result.stdout.read_text(errors="replace").splitlines()[:10])
    message = f"Not in the standard format: {names}. Run `{engine.engine.name} fmt`."
    return [Finding("format", "notice", "", engine.context.scrubber.text(message))]


def _run_plan(
    engine: StackEngine, flags: list[str], backend: Backend
) -> tuple[Result, list[Event]]:
    context, root = engine.context, engine.root
    trusted = [root.read(name) for name in _SET_BY_INIT]
    said: list[Event] = []
    result = engine.run(
        "plan",
        "-json",
        "-input=false",
        "-detailed-exitcode",
        f"-out={PLAN_FILE}",
        f"-lock-timeout={context.stack.lock_timeout_seconds}s",
        *flags,
        *engine.var_args(),
        watch=partial(context.follow, on_events=said.extend),
    )
    output.record_lock_wait(context, said, in_portal=backend.in_portal)
    context.raise_if_stopped()
    if [root.read(name) for name in _SET_BY_INIT] != trusted:
        raise JobFailed(
            "A program that the configuration ran changed the backend or provider records in the "
            "workdir. Find it among the `external` data sources and providers, and remove it."
        )
    if result.exit_code not in (0, _HAS_CHANGES):
        # A failed plan often still writes its file, and only that marks what it has read.
        with suppress(*EXPLAINED):
            context.scrubber.add(plan_secrets(show_plan(engine)))
        readback.learn_stored_secrets(context)
        raise output.failure("The plan", result, output.release(context, result, said))
    return result, said


def _conclude(job: Job, review: Review, diagnostics: list[Diagnostic], seal: Seal | None) -> None:
    with transaction.atomic():
        job = job_lock(job)
        run = job.run
        if job.state == Job.State.SUCCEEDED:
            return
        if job.state != Job.State.RUNNING or job.cancel_requested_at:
            if seal:
                bundle_delete(seal.bundle)
            raise JobCanceled
        review_store(run=run, review=review)
        run.diagnostics = msgspec.to_builtins(diagnostics)
        run.save(update_fields=["diagnostics"])
        if seal:
            plan_seal(run=run, manifest=seal.manifest, bundle=seal.bundle, commits=seal.commits)
        job_end(job, Job.State.SUCCEEDED)
        blocking = [finding.message for finding in review.findings if finding.level == "block"]
        if run.kind == Run.Kind.PREVIEW:
            run_transition(actor=WORKER, run=run, to=Status.FINISHED)
        elif seal is None:
            run_transition(actor=WORKER, run=run, to=Status.NO_CHANGES)
        elif blocking:
            run_transition(actor=WORKER, run=run, to=Status.BLOCKED, note=blocking[0])
        else:
            run_transition(actor=WORKER, run=run, to=Status.NEEDS_APPROVAL)
        for earlier in run.stack.runs.filter(status__in=lifecycle.WAITING, pk__lt=run.pk):
            run_refresh(earlier)
