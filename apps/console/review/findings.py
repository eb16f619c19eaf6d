"""A review's findings by rule, with the first few of each."""

from dataclasses import dataclass

from django.db.models import Count, Q, Window
from django.db.models.functions import RowNumber

from apps.console.shared.badge_styles import rule_title
from apps.plans.models import Finding, Reviewed

SHOWN_AT_FIRST = 3


@dataclass(frozen=True)
class RuleFindings:
    rule: str
    level: str
    count: int
    on_changes: int
    first: list[Finding]

    @property
    def title(self) -> str:
        return rule_title(self.rule)

    @property
    def more(self) -> int:
        return self.count - len(self.first)


def findings_by_rule(owner: Reviewed) -> list[RuleFindings]:
    """Gravest first. A rule appears twice if some of its findings are exempted."""
    counted = owner.findings.values("rule", "level").annotate(
        count=Count("pk"), on_changes=Count("pk", filter=Q(is_on_change=True))
    )
    counts = {(row["rule"], row["level"]): (row["count"], row["on_changes"]) for row in counted}
    if not counts:
        return []
    rank = Window(RowNumber(), partition_by=["rule", "level"], order_by="pk")
    firsts = owner.findings.annotate(rank=rank).filter(rank__lte=SHOWN_AT_FIRST)
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in firsts:
        groups.setdefault((finding.rule, finding.level), []).append(finding)
    return [RuleFindings(*key, *counts[key], first) for key, first in groups.items()]
