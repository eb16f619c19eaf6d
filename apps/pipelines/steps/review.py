"""Judging a plan: built-in rules, the organisation's Rego, and the environment's levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from apps.pipelines.errors import JobFailed
from apps.pipelines.spec import Basis
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.hand_edits import remember_edits
from apps.pipelines.steps.initialise import STATE_SHARED
from apps.pipelines.steps.root import RootModule
from apps.pipelines.steps.unit_mocks import MOCK_OUTPUTS
from iacportal.tf.engine.lint import lint_findings
from iacportal.tf.formats.evidence import evidence_problems
from iacportal.tf.formats.toolchain import Toolchain, toolchain_of
from iacportal.tf.language.workspace_name import has_workspace_name
from iacportal.tf.masking.plan_document import masked_plan_json
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.rego import rego_findings
from iacportal.tf.review.check_blocks import only_reruns_checks
from iacportal.tf.review.hand_edits import with_edits
from iacportal.tf.review.plan_review import Review, review_plan
from iacportal.tf.review.requested import unmatched_problem
from iacportal.tools.lockfile import LOCK_FILE, parse_locks

_UNFORMATTED = 3
# A plan with one of these findings says nothing about the stack's own resources.
_UNFOUNDED = ("state-replaced", STATE_SHARED, MOCK_OUTPUTS)


@dataclass(frozen=True)
class Judgement:
    review: Review
    toolchain: Toolchain
    evidence_problems: list[str]
    # For the stack's `after_plan` commands, if it has any.
    masked_json: bytes
    # The engine's exit code then claims changes that there are not.
    only_reruns_checks: bool


def judge(
    job: JobContext, engine: StackEngine, basis: Basis, findings: Sequence[Finding]
) -> Judgement:
    """`findings` are those that the job has made so far."""
    root = engine.root
    plan_json = engine.show_plan()
    plan = engine.read_plan(plan_json)
    edits = job.portal.hand_edits()
    # What was deleted by hand is no slip of the pen, even once the state has lost it.
    targets = [each for each in job.run.targets if all(each != e.address for e in edits)]
    if problem := unmatched_problem(plan, replace=job.run.replace, targets=targets):
        raise JobFailed(job.scrubber.text(problem))
    locks = parse_locks(root.read(LOCK_FILE) or b"")
    toolchain = toolchain_of(
        plan,
        engine=engine.binary.name,
        engine_version=engine.binary.version,
        providers={address: lock.version for address, lock in locks.items()},
        module_versions=root.module_versions(),
    )
    recalled = with_edits(plan, edits)
    review = review_plan(
        recalled,
        scrubber=job.scrubber,
        destroy=job.run.mode == "destroy",
        options=basis.options,
        toolchain=toolchain,
        last_applied=basis.applied_toolchain,
        extra_findings=[*findings, *job.masking.findings(), *_rego_findings(job, basis, plan_json)],
        adjust=job.portal.apply_policy,
        fingerprint_key=basis.change_key,
    )
    if not any(finding.rule in _UNFOUNDED for finding in findings):
        remember_edits(job, recalled, edits)
    was_empty = root.planned_state.manages_nothing
    targeted = bool(job.run.targets)
    problems = evidence_problems(plan, refreshed=True, backend_empty=was_empty, targeted=targeted)
    masked = b""
    if job.stack.after_plan:
        secret = [*job.spec.secrets.origins, *(root.unit.secret_inputs if root.unit else ())]
        masked = masked_plan_json(plan_json, plan, job.scrubber, secret)
    is_idle = only_reruns_checks(plan, refresh_only=job.run.mode == "refresh_only")
    return Judgement(review, toolchain, problems, masked, is_idle)


def format_findings(engine: StackEngine) -> list[Finding]:
    result = engine.run_bare("fmt", "-check", "-no-color", record="fmt")
    if result.exit_code != _UNFORMATTED:
        return []
    listed = result.stdout.read_text(errors="replace").splitlines()
    own = [name for name in listed if _is_as_committed(engine.root, name)]
    message = f"Not in the standard format: {', '.join(own[:10])}. Run `{engine.binary.name} fmt`."
    return [Finding("format", "notice", "", message)] if own else []


def _is_as_committed(root: RootModule, name: str) -> bool:
    """Terragrunt generates and fetches files, and a workspace's name can shift what was aligned."""
    if root.unit:
        places = filter(None, (root.unit.path, root.unit.local_source))
        if not any(root.workdir.exists(f"{place}/{name}") for place in places):
            return False
    return not has_workspace_name(root.read(name) or b"")


def lint(job: JobContext, folder: str = "") -> list[Finding]:
    return lint_findings(
        watch=job.watch,
        sandbox=job.sandbox,
        workdir=job.folder.workdir.path,
        root=folder or job.stack.path,
        scratch=job.folder.scratch,
        keep_fds=[job.folder.lock_fd],
    )


def _rego_findings(job: JobContext, basis: Basis, plan_json: bytes) -> Iterator[Finding]:
    for rego_set in basis.rego_sets:
        job.log(f"Policy: {rego_set.name}")
        yield from rego_findings(
            plan_json,
            rego_set.files,
            name=rego_set.name,
            deny_level=rego_set.deny_level,
            sandbox=job.sandbox,
            scratch=job.folder.scratch,
            watch=job.watch,
        )
