"""The drift check: a normal plan that is read, and then thrown away."""

from apps.pipelines.errors import JobFailed
from apps.pipelines.portal import Compared
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import plan_flags, revision_of
from apps.pipelines.steps.initialise import check_out, initialise
from apps.pipelines.steps.planning import run_plan
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.drift_check import classify
from iacportal.tf.review.plan_review import review_plan


def check(job: JobContext) -> Compared:
    with job.step("Check out"):
        engine, _ = check_out(job)
    with job.step("Initialise"):
        backend, _ = initialise(job, engine, read_only=True)
    with job.step("Plan"):
        result, said = run_plan(job, engine, plan_flags(job.run), in_portal=backend.in_portal)
    with job.step("Compare"):
        plan = engine.read_plan()
        review = review_plan(plan, scrubber=job.scrubber, adjust=_about_drift)
        job.release(result, said)
        continuity = job.portal.continuity(backend, revision_of(engine.root.planned_state))
        # A check against another state, or an older one, would report nonsense.
        if continuity.other_lineage or continuity.lower_serial:
            raise JobFailed(
                "The backend does not hold the state that this stack's resources are in, so they "
                "could not be checked. Check the backend, its settings and the workspace."
            )
        if continuity.needs_inventory and not continuity.other_address:
            engine.take_stock(in_portal=backend.in_portal)
        verdict = classify(plan, job.scrubber)
        job.raise_if_stopped()
    return Compared(verdict, review)


def _about_drift(findings: list[Finding]) -> list[Finding]:
    """The others judge whether to apply, and a check is never applied."""
    return [finding for finding in findings if finding.rule.startswith("drift")]
