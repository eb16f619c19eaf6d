"""The doctor: one root module's checks and inventory, from the facts that a caller gathers."""

from iacportal.tf.doctor.case import Case
from iacportal.tf.doctor.catalog import CHECKS
from iacportal.tf.doctor.facts import Facts
from iacportal.tf.doctor.inventory import take_inventory
from iacportal.tf.doctor.redaction import known_secrets, redacted
from iacportal.tf.doctor.report import Check, Evidence, Report
from iacportal.tf.masking.scrubber import Scrubber

__all__ = ["Facts", "Report", "examine"]

MAX_EVIDENCE = 50


def examine(facts: Facts, scrubber: Scrubber | None = None) -> Report:
    """Run every check. `scrubber` knows the caller's secrets, and learns the folder's."""
    case = Case(facts)
    scrubber = scrubber or Scrubber()
    scrubber.add(known_secrets(case))
    checks = []
    for group, members in CHECKS.items():
        for name, title, judge in members:
            verdict = judge(case)
            evidence = verdict.evidence[:MAX_EVIDENCE]
            if left_out := len(verdict.evidence) - len(evidence):
                evidence.append(Evidence(f"And {left_out:,} more."))
            check = Check(
                id=f"{group}.{name}",
                group=group,
                title=title,
                status=verdict.status,
                summary=verdict.summary,
                evidence=evidence,
                fix=verdict.fix,
            )
            checks.append(redacted(check, scrubber))
    return Report(checks, redacted(take_inventory(facts, case.tree, case.providers), scrubber))
