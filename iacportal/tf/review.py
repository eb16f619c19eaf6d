"""A plan made fit to show and store: counted, ordered, masked and scrubbed."""

from collections import Counter
from typing import get_args

from msgspec import Struct, field, structs

from iacportal.tf.changes import (
    ACTIONS,
    Action,
    Change,
    action_of,
    describe_output,
    describe_resource,
)
from iacportal.tf.diff import Row
from iacportal.tf.drift import Drift, drift_findings, real_drift
from iacportal.tf.findings import Finding, Level, check_findings, taint_findings
from iacportal.tf.plan import Plan, members
from iacportal.tf.secrets import Scrubber, plan_secrets

__all__ = ["FORMAT_VERSION", "Change", "Finding", "Review", "Row", "Summary", "review_plan"]

FORMAT_VERSION = 1

_ACTION_ORDER = {action: rank for rank, action in enumerate(get_args(Action))}
_LEVEL_ORDER = {level: rank for rank, level in enumerate(get_args(Level))}


class Summary(Struct, frozen=True):
    """A replace is not also a create or a delete. Imports and moves count beside the action."""

    create: int = 0
    update: int = 0
    delete: int = 0
    replace: int = 0
    read: int = 0
    forget: int = 0
    import_: int = field(default=0, name="import")
    move: int = 0


class Review(Struct):
    summary: Summary
    changes: list[Change]
    drift: list[Change]
    outputs: list[Change]
    findings: list[Finding]
    format_version: int = FORMAT_VERSION


def review_plan(plan: Plan, *, scrubber: Scrubber | None = None, destroy: bool = False) -> Review:
    """Review a plan. The `scrubber` learns the plan's secrets, and can then be used on logs."""
    scrubber = scrubber or Scrubber()
    scrubber.add(plan_secrets(plan))
    changes = [
        describe_resource(resource, action, scrubber, destroy=destroy)
        for resource in plan.resource_changes or ()
        if (action := action_of(resource))
    ]
    changes.sort(key=lambda change: _ACTION_ORDER[change.action])
    drifts = real_drift(plan)
    findings = [
        _scrubbed(finding, scrubber)
        for finding in (
            *taint_findings(plan),
            *drift_findings(plan, drifts, scrubber),
            *check_findings(plan),
        )
    ]
    return Review(
        summary=_summary(plan, changes),
        changes=changes,
        drift=[_describe_drift(drift, scrubber) for drift in drifts],
        outputs=_outputs(plan, scrubber),
        findings=sorted(findings, key=lambda finding: _LEVEL_ORDER[finding.level]),
    )


def _summary(plan: Plan, changes: list[Change]) -> Summary:
    counts = Counter(ACTIONS.get(each.change.actions) for each in plan.resource_changes or ())
    return Summary(
        create=counts["create"],
        update=counts["update"],
        delete=counts["delete"],
        replace=counts["replace"],
        read=counts["read"],
        forget=counts["forget"],
        import_=sum(change.importing for change in changes),
        move=sum(bool(change.previous_address) for change in changes),
    )


def _describe_drift(drift: Drift, scrubber: Scrubber) -> Change:
    change = describe_resource(drift.resource, "update" if drift.paths else "delete", scrubber)
    change.reason = f"It was {'changed' if drift.paths else 'deleted'} outside the code."
    return change


def _outputs(plan: Plan, scrubber: Scrubber) -> list[Change]:
    declared = members(members(plan.configuration, "root_module"), "outputs")
    described = (
        describe_output(
            name, change, scrubber, sensitive=bool(members(declared, name).get("sensitive"))
        )
        for name, change in (plan.output_changes or {}).items()
    )
    return [change for change in described if change]


def _scrubbed(finding: Finding, scrubber: Scrubber) -> Finding:
    return structs.replace(
        finding, address=scrubber.text(finding.address), message=scrubber.text(finding.message)
    )
