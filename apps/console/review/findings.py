"""A review's findings by rule, with the first few of each."""

from dataclasses import dataclass
from functools import partial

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
    of_rule = partial(Window, partition_by=["rule", "level"])
    ranked = owner.findings.annotate(
        rank=of_rule(RowNumber(), order_by="pk"),
        count=of_rule(Count("pk")),
        on_changes=of_rule(Count("pk", filter=Q(is_on_change=True))),
    )
    groups: dict[tuple[str, str, int, int], list[Finding]] = {}
    for each in ranked.filter(rank__lte=SHOWN_AT_FIRST):
        groups.setdefault((each.rule, each.level, each.count, each.on_changes), []).append(each)
    return [RuleFindings(*key, first) for key, first in groups.items()]
