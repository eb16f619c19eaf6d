"""The drift check: a normal plan that is read, and then thrown away."""

from functools import cache, partial

from apps.pipelines.errors import JobFailed
from apps.pipelines.portal import Compared
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import HAS_CHANGES, StackEngine, plan_flags, revision_of
from apps.pipelines.steps.hand_edits import remember_edits
from apps.pipelines.steps.initialise import check_out, initialise
from apps.pipelines.steps.planning import run_plan
from apps.pipelines.steps.root import PLAN_FILE
from iacportal.tf.formats.plan import Plan
from iacportal.tf.formats.provider_schema import Schemas, parse_schemas
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.drift_check import classify
from iacportal.tf.review.hand_edits import HandEdit, with_edits
from iacportal.tf.review.plan_review import review_plan

_ALSO_REPORTED = ("check-failed", "file-not-kept", "managed-twice")


def check(job: JobContext) -> Compared:
    with job.step("Check out"):
        engine, _ = check_out(job)
    with job.step("Initialise"):
        backend, _ = initialise(job, engine, read_only=True)
    with job.step("Plan"):
        result, said = run_plan(job, engine, plan_flags(job.run), in_portal=backend.in_portal)
    with job.step("Compare"):
        edits = job.portal.hand_edits()
        plan = with_edits(engine.read_plan(), edits)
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
        remember_edits(job, plan, edits)
        unrefreshed = partial(_unrefreshed, job, engine, edits)
        schemas = cache(partial(_schemas, engine))
        verdict = classify(plan, job.scrubber, unrefreshed=unrefreshed, schemas=schemas)
        job.raise_if_stopped()
    return Compared(verdict, review)


def _unrefreshed(job: JobContext, engine: StackEngine, edits: list[HandEdit]) -> Plan | None:
    """The code against the state. It can fail where the first plan did not, on stale values."""
    job.raise_if_stopped()
    job.log("Planning again without a refresh, to tell new code from what follows the drift")
    engine.root.remove(PLAN_FILE)
    result = engine.run(*engine.plan_args(["-refresh=false"]))
    return with_edits(engine.read_plan(), edits) if result.exit_code in (0, HAS_CHANGES) else None


def _schemas(engine: StackEngine) -> Schemas:
    """They only refine the advice, so a check does not fail for want of them."""
    result = engine.run("providers", "schema", "-json", *engine.early_var_args())
    return parse_schemas(result.stdout.read_bytes()) if result.exit_code == 0 else Schemas()


def _about_drift(findings: list[Finding]) -> list[Finding]:
    """The others judge whether to apply, and a check is never applied."""
    return [f for f in findings if f.rule.startswith("drift") or f.rule in _ALSO_REPORTED]
