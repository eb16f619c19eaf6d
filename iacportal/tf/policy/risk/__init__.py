"""The built-in risk rules. They see real values, and their findings quote no marked one."""

from collections.abc import Iterator

from iacportal.tf.formats.plan import Plan, ResourceChange
from iacportal.tf.formats.toolchain import Toolchain
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk import provenance, refactors, removals, standards
from iacportal.tf.policy.risk.configuration import Configuration
from iacportal.tf.policy.risk.knowledge import profile_of
from iacportal.tf.policy.risk.subject import Subject, listed
from iacportal.tf.policy.rules import DEFAULT_OPTIONS, RULES, RuleOptions


def risk_findings(
    plan: Plan,
    *,
    options: RuleOptions = DEFAULT_OPTIONS,
    destroy: bool = False,
    toolchain: Toolchain | None = None,
    last_applied: Toolchain | None = None,
) -> Iterator[Finding]:
    managed = [each for each in plan.resource_changes or () if each.mode == "managed"]
    changed = [each for each in managed if each.change.actions not in ((), ("no-op",))]
    removed = [each for each in changed if "delete" in each.change.actions]
    written = [each for each in changed if each.change.actions not in (("delete",), ("forget",))]

    yield from removals.extent_findings(plan, removed, options.deletion_threshold, destroy=destroy)
    configuration = Configuration(plan)
    yield from removals.removal_findings(removed, configuration)
    yield from _value_findings(written, configuration, options)

    yield from refactors.rename_findings(
        [each for each in removed if each.change.actions == ("delete",)],
        [each for each in written if each.change.actions == ("create",)],
    )
    yield from refactors.shift_findings(managed)
    moved = [each for each in managed if each.previous_address and each.is_moved]
    yield from refactors.mixed_findings(moved, len(changed))

    now, then = toolchain or Toolchain(), last_applied or Toolchain()
    yield from provenance.version_findings(now, then)
    yield from provenance.module_findings(plan, now, then)
    yield from provenance.program_findings(plan, last_applied)
    yield from provenance.token_findings(plan)


def _value_findings(
    resources: list[ResourceChange], configuration: Configuration, options: RuleOptions
) -> Iterator[Finding]:
    has_standards = standards.is_configured(options)
    for resource in resources:
        profile = profile_of(resource)
        if not (profile.checks or has_standards):
            continue
        attributes = standards.attributes_read(profile) if has_standards else profile.attributes
        subject = Subject(resource, configuration, attributes, is_critical=bool(profile.kind))
        checks = profile.create_checks
        if not subject.is_new:
            before, after = subject.before, subject.after
            changed = [name for name in attributes if before.get(name) != after.get(name)]
            reading = profile.checks if changed else ()
            checks = [check for check, read in reading if not read.isdisjoint(changed)]
        found = [finding for check in checks for finding in check.findings(subject)]
        if has_standards:
            found += standards.standard_findings(subject, profile, options)
        if found:
            yield from dict.fromkeys(found)
        if subject.hidden:
            yield RULES["unknown-value"].finding(
                resource.address,
                f"The rules could not judge {listed(subject.hidden)}, which is only known after "
                "the apply. Read in the code what it will be, or apply what it depends on first.",
            )
