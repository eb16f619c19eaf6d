"""A plan made fit to show and store: counted, ordered, masked and scrubbed."""

import hmac
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct, field, structs

from iacportal.tf.formats.plan import Plan, ValueChange, members
from iacportal.tf.formats.toolchain import Toolchain
from iacportal.tf.masking.flow.literals import learn_constants
from iacportal.tf.masking.masks import fingerprint
from iacportal.tf.masking.secrets import Scrubber, learn_plan
from iacportal.tf.policy.findings import (
    Finding,
    beyond_diff_findings,
    check_findings,
    taint_findings,
)
from iacportal.tf.policy.risk import risk_findings
from iacportal.tf.policy.rules import DEFAULT_OPTIONS, RuleOptions
from iacportal.tf.review.changes import (
    ACTIONS,
    DESTRUCTIVE,
    Change,
    Dependent,
    action_of,
    describe_output,
    describe_resource,
)
from iacportal.tf.review.check_blocks import without_idle_reads
from iacportal.tf.review.dependents import attach_dependents
from iacportal.tf.review.diff import Row
from iacportal.tf.review.drift import Drift, drift_findings, real_drift
from iacportal.tf.review.ordering import attach_findings, risky_first, worst_first

__all__ = [
    "FORMAT_VERSION",
    "Change",
    "Dependent",
    "Finding",
    "Review",
    "Row",
    "Summary",
    "review_plan",
]

FORMAT_VERSION = 1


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

    @property
    def ok(self) -> bool:
        return all(finding.level != "block" for finding in self.findings)


def review_plan(
    plan: Plan,
    *,
    scrubber: Scrubber | None = None,
    destroy: bool = False,
    options: RuleOptions = DEFAULT_OPTIONS,
    toolchain: Toolchain | None = None,
    last_applied: Toolchain | None = None,
    extra_findings: Iterable[Finding] = (),
    adjust: Callable[[list[Finding]], list[Finding]] | None = None,
    fingerprint_key: bytes | None = None,
) -> Review:
    """Review a plan. The `scrubber` learns the plan's secrets, and can then be used on logs.

    `adjust` gets all findings, scrubbed, and returns them as an environment's policy has them.
    """
    scrubber = scrubber or Scrubber()
    learn_plan(scrubber, plan)
    if scrubber.knows_secrets:
        learn_constants(scrubber, plan)
    plan = without_idle_reads(plan)
    described = [
        (resource, describe_resource(resource, action, scrubber, destroy=destroy))
        for resource in plan.resource_changes or ()
        if (action := action_of(resource))
    ]
    losses = [(resource, change) for resource, change in described if change.action in DESTRUCTIVE]
    attach_dependents(plan, losses, scrubber)
    drifts = real_drift(plan)
    drifted = [(drift.resource, _describe_drift(drift, scrubber)) for drift in drifts]
    outputs = list(_outputs(plan, scrubber))
    if fingerprint_key:
        for resource, change in (*described, *drifted):
            change.fingerprint = _keyed_hash(fingerprint_key, resource.address, resource.change)
        for values, change in outputs:
            change.fingerprint = _keyed_hash(fingerprint_key, change.address, values)

    found = (
        *beyond_diff_findings(plan),
        *taint_findings(plan),
        *drift_findings(plan, drifts, scrubber),
        *risk_findings(
            plan, options=options, destroy=destroy, toolchain=toolchain, last_applied=last_applied
        ),
        *check_findings(plan),
        *extra_findings,
    )
    findings = [_scrubbed(finding, scrubber) for finding in found]
    findings = worst_first(adjust(findings) if adjust else findings)
    attach_findings((change for _, change in (*described, *drifted, *outputs)), findings)
    changes = risky_first([change for _, change in described])
    return Review(
        summary=_summary(plan, changes),
        changes=changes,
        drift=[change for _, change in drifted],
        outputs=[change for _, change in outputs],
        findings=findings,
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


def _outputs(plan: Plan, scrubber: Scrubber) -> Iterator[tuple[ValueChange, Change]]:
    declared = members(members(plan.configuration, "root_module"), "outputs")
    for name, values in (plan.output_changes or {}).items():
        sensitive = bool(members(declared, name).get("sensitive"))
        if change := describe_output(name, values, scrubber, sensitive=sensitive):
            yield values, change


def _keyed_hash(key: bytes, address: str, values: ValueChange) -> str:
    # With the address in it, two hashes cannot tell that two resources share a secret.
    real = (address, values.actions, values.before, values.after, values.after_unknown)
    return hmac.digest(key, fingerprint(real), "sha256")[:16].hex()


def _scrubbed(finding: Finding, scrubber: Scrubber) -> Finding:
    return structs.replace(
        finding,
        address=scrubber.text(finding.address),
        message=scrubber.text(finding.message),
        snippet=scrubber.text(finding.snippet),
    )
