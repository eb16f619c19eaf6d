"""The drift check: a normal plan that is read, and then thrown away."""

from collections.abc import Callable
from functools import partial

from apps.drift.results import check_begin, result_store
from apps.pipelines.steps import output, read_back
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.initialise import check_out, initialise
from apps.pipelines.steps.plan_command import plan_flags, run_plan
from apps.runs.checks import check_finish
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.drift_check import classify
from iacportal.tf.review.plan_review import review_plan


def check(context: JobContext) -> Callable[[], None]:
    """Do the work, and return what commits its result."""
    check_begin(context.run)
    with context.step("Check out"):
        engine, _ = check_out(context, context.remote())
    with context.step("Initialise"):
        backend, _ = initialise(engine, read_only=True)
    with context.step("Plan"):
        result, said = run_plan(engine, plan_flags(context.run), backend)
    with context.step("Compare"):
        plan = engine.read_plan()
        review = review_plan(plan, scrubber=context.scrubber, adjust=_about_drift)
        output.release(context, result, said)
        read_back.catch_up_for_check(engine, backend)
        verdict = classify(plan, context.scrubber)
        context.raise_if_stopped()
    return partial(check_finish, context.job, partial(result_store, verdict=verdict, review=review))


def _about_drift(findings: list[Finding]) -> list[Finding]:
    """The others judge whether to apply, and a check is never applied."""
    return [finding for finding in findings if finding.rule.startswith("drift")]
