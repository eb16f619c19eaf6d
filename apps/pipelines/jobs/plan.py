"""The plan job: from a commit to a masked diff and a sealed bundle."""

from concurrent.futures import Executor, ThreadPoolExecutor

from msgspec import structs

from apps.pipelines.errors import JobFailed
from apps.pipelines.portal import Planned
from apps.pipelines.spec import PlanTask
from apps.pipelines.steps import code_diff, commands, promotion, review, seal
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.downloads import downloads_of
from apps.pipelines.steps.engine import (
    GENERATED_FILE,
    HAS_CHANGES,
    StackEngine,
    plan_flags,
    revision_of,
)
from apps.pipelines.steps.initialise import STATE_SHARED, check_out, initialise
from apps.pipelines.steps.planning import created_again_findings, replaced_state_findings, run_plan
from apps.pipelines.steps.root import PLAN_FILE
from iacportal.tf.masking.generated import scrubbed_config
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.ordering import worst_first


def plan(job: JobContext, task: PlanTask) -> Planned:
    # For what the engine need not wait for. None of it may ask the portal anything.
    with ThreadPoolExecutor(max_workers=1) as aside:
        return _plan(job, task, aside)


def _plan(job: JobContext, task: PlanTask, aside: Executor) -> Planned:
    basis, flags = task.basis, plan_flags(job.run)
    with job.step("Check out"):
        # Uploaded code takes its place.
        repository = job.remote
        engine, checkout = check_out(job)
        aws = job.portal.foresee_apply() if task.seals else None
        linted = aside.submit(lambda: review.lint(job, engine.root.folder) if basis.lints else [])
    with job.step("Initialise"):
        backend, backend_findings = initialise(job, engine)
        downloads = downloads_of(engine.root) if task.seals else {}
    with job.step("Plan"):
        formatted = aside.submit(review.format_findings, engine)
        since = basis.applied_commit
        watched = aside.submit(seal.watch, job, engine, checkout.commit, since=since)
        drafts = [
            aside.submit(code_diff.draft, job, repository, engine.root, watched.result, base)
            for base in (task.applied, *task.earlier)
        ]
        try:
            result, said = run_plan(job, engine, flags, in_portal=backend.in_portal)
        except JobFailed:
            # The engine often rejects what it has just written, which is still a start.
            if not job.out_of_time:
                _keep_generated(job, engine)
            raise
        findings = checkout.findings + backend_findings + formatted.result() + linted.result()
    with job.step("Seal and review"):
        bundle_sha256 = ""
        if task.seals and result.exit_code == HAS_CHANGES:
            # Before `show`, which starts providers: they could swap the file after it is read.
            bundle_sha256 = _store_bundle(job, engine, findings)
        prior = revision_of(engine.root.planned_state)
        continuity = job.portal.continuity(backend, prior)
        is_anothers = any(finding.rule == STATE_SHARED for finding in backend_findings)
        replaced = [] if is_anothers else replaced_state_findings(continuity)
        findings += [*replaced, *created_again_findings(job, engine, said)]
        judgement = review.judge(job, engine, basis, findings)
        planned = Planned(judgement.review, job.release(result, said), judgement.evidence_problems)
        _keep_generated(job, engine)
        # The state may have been written elsewhere than by a finished apply.
        if continuity.needs_inventory and not (replaced or is_anothers):
            engine.take_stock(in_portal=backend.in_portal)
        if judgement.only_reruns_checks:
            job.portal.discard_bundle()
        elif bundle_sha256:
            manifest = seal.manifest_of(
                job,
                engine,
                basis,
                watched=watched.result(),
                backend=backend,
                state=prior,
                bundle_sha256=bundle_sha256,
                aws=aws,
            )
            declared = engine.root.module.variables.values()
            manifest = structs.replace(
                manifest,
                toolchain=judgement.toolchain,
                downloads=downloads,
                flags=[*flags, *job.stack.parallelism_flags],
                ephemeral_variables=[each.name for each in declared if each.ephemeral],
            )
            planned = structs.replace(planned, manifest=manifest, commits=watched.result().commits)
        code, *since_earlier = (code_diff.finish(job, d.result(), planned.review) for d in drafts)
        code = code_diff.with_moved_modules(code, task.applied, downloads)
        if incomplete := code_diff.findings_on(code):
            found = [*planned.review.findings, *job.portal.apply_policy(incomplete)]
            planned.review.findings = worst_first(found)
    checked = commands.after_plan(job, engine.root, judgement.masked_json, judgement.review)
    planned = structs.replace(planned, review=checked, code=code, code_since_earlier=since_earlier)
    return promotion.judged(job, task, watched.result, planned)


def _store_bundle(job: JobContext, engine: StackEngine, findings: list[Finding]) -> str:
    """Adds to `findings` what could not be sealed."""
    plan_file, folder = engine.root.read(PLAN_FILE) or b"", job.folder
    sealing = job.tmp.sealing(plan_file, is_confined=bool(job.sandbox.bwrap))
    findings += sealing.findings
    return job.portal.store_bundle(
        folder.workdir.path, folder.scratch, job.tmp.path, sealing.left_out
    )


def _keep_generated(job: JobContext, engine: StackEngine) -> None:
    """What a preview wrote for its `import` blocks, once the scrubber knows the plan's secrets."""
    if job.run.generates_config and (content := engine.root.read(GENERATED_FILE)):
        job.portal.store_generated(scrubbed_config(content.decode(errors="replace"), job.scrubber))
