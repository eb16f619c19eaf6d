"""The strict check of a plan before it is applied: is it whole, and made from the real state?"""

import re
from collections.abc import Iterator

from iacportal.tf.formats.plan import Plan
from iacportal.tf.review.changes import ACTIONS

# A new minor version only adds to the format.
_SUPPORTED_FORMAT = re.compile(r"1\.\d+")


def evidence_problems(
    plan: Plan, *, refreshed: bool, backend_empty: bool, targeted: bool = False
) -> list[str]:
    """One sentence for each reason not to apply. None quotes anything from the plan.

    `backend_empty` says that the stored state, if there is one, manages no resources.
    """
    problems = [*_plan_problems(plan, targeted), *_prior_state_problems(plan, backend_empty)]
    if not refreshed:
        problems.append(
            "The plan was made without a refresh and may miss drift, so plan again with refresh on."
        )
    return problems


def _plan_problems(plan: Plan, targeted: bool) -> Iterator[str]:
    if not _SUPPORTED_FORMAT.fullmatch(plan.format_version):
        yield "The plan's JSON format is not 1.x, so plan again with a supported engine version."
    if plan.stated_errored is None:
        yield "The plan does not say whether planning failed, so plan again with a newer engine."
    elif plan.errored:
        yield "Planning ended with an error, so fix that error and plan again."
    if plan.applyable is False:
        yield "The engine says that this plan cannot be applied, so plan again."
    if plan.deferred_changes or (plan.complete is False and not targeted):
        yield "The plan leaves some changes out, so plan again without targets or deferred changes."
    if plan.planned_values is None or plan.configuration is None:
        yield "The plan lacks its planned values or its configuration, so plan again."
    changes = [each.change for each in plan.resource_changes or ()]
    if any(
        each.actions not in ACTIONS for each in (*changes, *(plan.output_changes or {}).values())
    ):
        yield "The plan holds an action that cannot be reviewed, so use a supported engine version."


def _prior_state_problems(plan: Plan, backend_empty: bool) -> Iterator[str]:
    prior = plan.prior_state
    if prior is None:
        if _acts_on_existing_objects(plan) or not (backend_empty or _state_was_emptied(plan)):
            yield (
                "The plan has no prior state although one should exist, "
                "so check the backend settings and plan again."
            )
    elif prior.values is None or not _SUPPORTED_FORMAT.fullmatch(prior.format_version or ""):
        yield "The plan's prior state cannot be read, so plan again with a supported engine."
    elif backend_empty:
        # Data sources, outputs and imported objects get into the prior state while planning.
        imported = {
            each.address
            for each in plan.resource_changes or ()
            if each.change.importing is not None
        }
        resources = prior.values.resources()
        if any(each.mode == "managed" and each.address not in imported for each in resources):
            yield (
                "The plan rests on resources that the backend does not hold, "
                "so check the backend settings and plan again."
            )


def _acts_on_existing_objects(plan: Plan) -> bool:
    return any(
        each.mode == "managed" and each.change.before is not None
        for each in plan.resource_changes or ()
    )


def _state_was_emptied(plan: Plan) -> bool:
    """The prior state is the refreshed one, which the engine omits once nothing is left in it."""
    gone = [each.change for each in plan.resource_drift or ()]
    return any(
        each.actions == ("delete",) for each in (*gone, *(plan.output_changes or {}).values())
    )
