"""`check` blocks, whose data sources the engine plans to read again at every apply."""

from iacportal.tf.formats.plan import Plan
from iacportal.tf.review.changes import ACTIONS, action_of


def only_reruns_checks(plan: Plan, *, refresh_only: bool = False) -> bool:
    """The engine reports changes for such a plan, although applying it would change nothing."""
    # Any read counts: a plan does not tell a check's data source by its address or its reason.
    return (
        any("check" in each.address.to_display.split(".")[-2:-1] for each in plan.checks or ())
        and all(action_of(each) in (None, "read") for each in plan.resource_changes or ())
        and not any(ACTIONS.get(c.actions, "update") for c in (plan.output_changes or {}).values())
        and not (plan.action_invocations or plan.deferred_changes or plan.errored)
        and not (refresh_only and plan.resource_drift)
    )


def without_idle_reads(plan: Plan) -> Plan:
    """Beside a change the reads stay, since its apply will make them."""
    if not only_reruns_checks(plan):
        return plan
    others = [each for each in plan.resource_changes or () if action_of(each) is None]
    return plan.replaced(resource_changes=others)
