"""Judging a plan: built-in rules, the organisation's Rego, and the environment's levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from apps.core import keys
from apps.pipelines import host
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.plans.selectors import sealed_plan_of
from apps.policies.policy import Policy
from apps.runs.models import Run
from iacportal.tf.engine.lint import RULE as LINT_RULE
from iacportal.tf.engine.lint import lint_findings
from iacportal.tf.formats.evidence import evidence_problems
from iacportal.tf.formats.toolchain import Toolchain, toolchain_of
from iacportal.tf.policy.findings import Finding, Level
from iacportal.tf.policy.rego import rego_findings
from iacportal.tf.review.plan_review import Review, review_plan
from iacportal.tools.lockfile import LOCK_FILE, parse_locks

_UNFORMATTED = 3


@dataclass(frozen=True)
class Judgement:
    review: Review
    toolchain: Toolchain
    # What the gate will refuse it for, so that nobody approves it in vain.
    evidence_problems: list[str]


def judge(
    engine: StackEngine, policy: Policy, findings: Sequence[Finding], applied: Run | None
) -> Judgement:
    """`findings` are those that the job has made so far; `applied` is the stack's last apply."""
    context, root = engine.context, engine.root
    plan_json = engine.show_plan()
    plan = engine.read_plan(plan_json)
    locks = parse_locks(root.read(LOCK_FILE) or b"")
    toolchain = toolchain_of(
        plan,
        engine=engine.engine.name,
        engine_version=engine.engine.version,
        providers={address: lock.version for address, lock in locks.items()},
        module_versions=root.module_versions(),
    )
    applied_plan = sealed_plan_of(applied) if applied else None
    review = review_plan(
        plan,
        scrubber=context.scrubber,
        destroy=context.run.mode == Run.Mode.DESTROY,
        options=policy.options,
        toolchain=toolchain,
        last_applied=applied_plan.manifest.toolchain if applied_plan else None,
        extra_findings=[
            *findings,
            *context.masking.findings(),
            *_rego_findings(context, policy, plan_json),
        ],
        adjust=policy.adjust,
        fingerprint_key=bytes.fromhex(keys.fingerprint(["changes", context.stack.pk])),
    )
    was_empty = root.planned_state.manages_nothing
    targeted = bool(context.run.targets)
    problems = evidence_problems(plan, refreshed=True, backend_empty=was_empty, targeted=targeted)
    return Judgement(review, toolchain, problems)


def format_findings(engine: StackEngine) -> list[Finding]:
    result = engine.run_bare("fmt", "-check", "-no-color", record="fmt")
    if result.exit_code != _UNFORMATTED:
        return []
    names = ", ".join(result.stdout.read_text(errors="replace").splitlines()[:10])
    message = f"Not in the standard format: {names}. Run `{engine.engine.name} fmt`."
    return [Finding("format", "notice", "", message)]


def lint(context: JobContext, policy: Policy) -> list[Finding]:
    if policy.is_off(LINT_RULE):
        return []
    return lint_findings(
        watch=context.watch,
        sandbox=host.sandbox(),
        workdir=context.folder.workdir.path,
        root=context.stack.path,
        scratch=context.folder.scratch,
        keep_fds=[context.folder.lock_fd],
    )


def _rego_findings(context: JobContext, policy: Policy, plan_json: bytes) -> Iterator[Finding]:
    for rego_set in policy.rego_sets:
        context.log(f"Policy: {rego_set.name}")
        yield from rego_findings(
            plan_json,
            rego_set.files,
            name=rego_set.name,
            deny_level=cast(Level, rego_set.deny_level),
            sandbox=host.sandbox(),
            scratch=context.folder.scratch,
            watch=context.watch,
        )
