"""Findings for what a plan's diff cannot show, so that it never passes for an empty one."""

from collections.abc import Iterator

from iacportal.tf.formats.plan import Plan
from iacportal.tf.policy.findings import Finding


def beyond_diff_findings(plan: Plan) -> Iterator[Finding]:
    if plan.errored:
        yield Finding(
            "plan-errored",
            "review",
            "",
            "Planning stopped at an error, so this shows only a part of the changes and cannot "
            "be applied. Correct the error and plan again.",
        )
    invocations = (each for each in plan.action_invocations or () if isinstance(each, dict))
    for address in dict.fromkeys(str(each.get("address", "")) for each in invocations):
        yield Finding(
            "action-invoked",
            "review",
            address,
            "The apply runs this action, and its effects are not in the diff. Read its block in "
            "the code, and check that it is safe to run now.",
        )
