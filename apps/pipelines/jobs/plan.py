"""The plan job: from a commit to a masked diff and a sealed bundle."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.approvals.fingerprints import fingerprints_of
from apps.approvals.quorum import demands_record
from apps.approvals.services import earlier_runs_supersede
from apps.approvals.starting import worker_checks_at_plan
from apps.core.actor import WORKER
from apps.pipelines.errors import JobCanceled
from apps.pipelines.steps import generated_config, output, read_back, watch
from apps.pipelines.steps import review as reviewing
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.continuity import Continuity, created_again_findings
from apps.pipelines.steps.engine import foresee_apply, revision_of
from apps.pipelines.steps.initialise import check_out, initialise
from apps.pipelines.steps.plan_command import HAS_CHANGES, plan_flags, run_plan
from apps.plans.bundles import Bundle, bundle_delete, bundle_store
from apps.plans.manifest import Manifest
from apps.plans.services import plan_seal, review_store
from apps.policies.policy import Policy, policy_of
from apps.runs.jobs import job_end, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.selectors import last_applied
from apps.runs.transitions import run_transition
from apps.stacks.effective import rotating_names
from iacportal.git import Commit
from iacportal.tf.formats.events import Diagnostic

_STATE_SHARED = "state-shared"


@dataclass(frozen=True)
class Seal:
    manifest: Manifest
    bundle: Bundle
    commits: list[Commit]
    policy: Policy


def plan(context: JobContext) -> Callable[[], None]:
    """Do the work, and return what commits its result."""
    run, stack = context.run, context.stack
    policy = policy_of(stack)
    fingerprints = fingerprints_of(stack, context.variables, policy)
    remote = context.remote()
    applied = last_applied(stack)
    since = applied.commit if applied else None
    # For what the engine need not wait for. None of it uses the database.
    with ThreadPoolExecutor(max_workers=1) as aside:
        with context.step("Check out"):
            engine, findings = check_out(context, remote)
            aws = foresee_apply(context) if run.kind == Run.Kind.PLAN else None
            linted = aside.submit(reviewing.lint, context, policy)
        with context.step("Initialise"):
            backend, backend_findings = initialise(engine)
        with context.step("Plan"):
            formatted = aside.submit(reviewing.format_findings, engine)
            watched = aside.submit(watch.watch, engine, remote, since=since)
            flags = plan_flags(run)
            with generated_config.keeping_generated_on_failure(engine):
                result, said = run_plan(engine, flags, backend)
            findings += [*backend_findings, *formatted.result(), *linted.result()]
    with context.step("Seal and review"), ExitStack() as unless_sealed:
        bundle = None
        if run.kind == Run.Kind.PLAN and result.exit_code == HAS_CHANGES:
            # Before `show`, which starts providers: they could swap the file after it is read.
            workdir, scratch = engine.root.workdir.path, context.folder.scratch
            bundle = bundle_store(run=run, workdir=workdir, scratch=scratch)
            unless_sealed.callback(bundle_delete, bundle)
        prior = revision_of(engine.root.planned_state)
        is_anothers = any(finding.rule == _STATE_SHARED for finding in backend_findings)
        replaced = [] if is_anothers else Continuity(stack, backend, prior).findings
        findings += [*replaced, *created_again_findings(engine, said)]
        judgement = reviewing.judge(engine, policy, findings, applied)
        diagnostics = output.release(context, result, said)
        generated_config.keep_generated(engine)
        if not (replaced or is_anothers):
            read_back.catch_up(engine, backend, prior)
        if bundle is None:
            return partial(_conclude, context.job, judgement, diagnostics, None)
        declared = engine.root.module.variables.values()
        manifest = Manifest(
            run=run.pk,
            stack=stack.slug,
            planned_at=timezone.now(),
            commit=run.commit,
            path=stack.path,
            engine=engine.engine.name,
            engine_version=engine.engine.version,
            toolchain=judgement.toolchain,
            flags=flags,
            emergency=run.is_emergency,
            backend=backend,
            state=prior,
            fingerprints=fingerprints,
            watched=watched.result().ids,
            watch_roots=watched.result().roots,
            ephemeral_variables=[variable.name for variable in declared if variable.ephemeral],
            rotating_variables=rotating_names(context.variables),
            bundle_sha256=bundle.sha256,
            aws=aws,
        )
        seal = Seal(manifest, bundle, watched.result().commits, policy)
        unless_sealed.pop_all()
    return partial(_conclude, context.job, judgement, diagnostics, seal)


def _conclude(
    job: Job, judgement: reviewing.Judgement, diagnostics: list[Diagnostic], seal: Seal | None
) -> None:
    review = judgement.review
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
            demands_record(run, seal.policy)
            worker_checks_at_plan(run, evidence_problems=judgement.evidence_problems)
        job_end(job, Job.State.SUCCEEDED)
        blocking = [finding.message for finding in review.findings if finding.level == "block"]
        shared = [finding.message for finding in review.findings if finding.rule == _STATE_SHARED]
        if run.kind == Run.Kind.PREVIEW:
            run_transition(actor=WORKER, run=run, to=Status.FINISHED)
        elif shared:
            run_transition(actor=WORKER, run=run, to=Status.BLOCKED, note=shared[0])
        elif seal is None:
            run_transition(actor=WORKER, run=run, to=Status.NO_CHANGES)
        elif blocking:
            run_transition(actor=WORKER, run=run, to=Status.BLOCKED, note=blocking[0])
        else:
            run_transition(actor=WORKER, run=run, to=Status.NEEDS_APPROVAL)
        earlier_runs_supersede(run)
