"""What an approver must not miss. Rules see real values; their findings are scrubbed afterwards."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from iacportal.tf.formats.plan import Plan

Level = Literal["block", "review", "notice"]


class Finding(Struct, frozen=True):
    rule: str
    level: Level
    address: str
    message: str
    snippet: str = ""  # HCL to paste, such as `moved` blocks.


def taint_findings(plan: Plan) -> Iterator[Finding]:
    prior = plan.prior_state.values if plan.prior_state else None
    tainted = {each.address for each in prior.resources() if each.tainted} if prior else set()
    for resource in plan.resource_changes or ():
        is_replaced = len(resource.change.actions) == 2
        if resource.action_reason == "replace_because_tainted" or (
            is_replaced and resource.address in tainted
        ):
            yield Finding(
                "taint",
                "review",
                resource.address,
                "It is tainted, so this plan replaces it even if its code is unchanged, and "
                "whatever it holds is lost. Find out why it was tainted, and save what it "
                "holds before you approve.",
            )


def check_findings(plan: Plan) -> Iterator[Finding]:
    for check in plan.checks or ():
        for instance in check.instances or [check]:
            if instance.status in ("fail", "error"):
                said = " ".join(problem.message for problem in instance.problems or ())
                yield Finding(
                    "check-failed",
                    "notice",
                    instance.address.to_display or check.address.to_display,
                    f"A check in the configuration does not hold{f': {said}' if said else ''}"
                    f"{'' if said.endswith('.') else '.'} Its author expected otherwise, so make "
                    "sure that the change is still safe.",
                )


def beyond_diff_findings(plan: Plan) -> Iterator[Finding]:
    """For what a plan's diff cannot show, so that it never passes for an empty one."""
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
