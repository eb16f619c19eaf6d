"""The built-in risk rules. They see real values, and their findings quote no marked one."""

from collections.abc import Iterator

from iacportal.tf.findings import Finding
from iacportal.tf.plan import Plan
from iacportal.tf.risk import provenance
from iacportal.tf.rules import DEFAULT_OPTIONS, RuleOptions
from iacportal.tf.toolchain import Toolchain


def risk_findings(
    plan: Plan,
    *,
    options: RuleOptions = DEFAULT_OPTIONS,
    destroy: bool = False,
    toolchain: Toolchain | None = None,
    last_applied: Toolchain | None = None,
) -> Iterator[Finding]:
    now, then = toolchain or Toolchain(), last_applied or Toolchain()
    yield from provenance.version_findings(now, then)
    yield from provenance.module_findings(plan, now, then)
    yield from provenance.program_findings(plan, last_applied)
    yield from provenance.token_findings(plan)
