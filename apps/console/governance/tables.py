"""A report's tables, as markup. `downloads` has the same as CSV."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.console.governance.selection import Selection
from apps.console.governance.tiles import reasons
from apps.console.governance.wording import amount, span
from apps.console.shared.badge_styles import rule_title
from apps.console.shared.badges import environment_badge
from apps.core.errors import NotFound
from apps.governance.periods import Period
from apps.governance.results import (
    ApproverRow,
    Attention,
    Reading,
    Report,
    RuleRow,
    StackRow,
    TriageRow,
)

Row = TypeVar("Row")


@dataclass(frozen=True)
class Table(Generic[Row]):
    name: str
    title: str
    when_empty: str
    headings: Sequence[str]
    rows: Callable[[Report], Sequence[Row]]
    cells: Callable[[Row, Selection], Sequence[str]]

    def markup(self, rows: Iterable[Row], selection: Selection) -> SafeString:
        cells = (self.cells(row, selection) for row in rows)
        return _markup(self.name, self.title, self.headings, cells)


def trend_table(reading: Reading, period: Period) -> SafeString:
    figure = reading.figure
    rows = (
        (span(bucket), amount(value, figure.unit))
        for bucket, value in zip(period.buckets, reading.trend, strict=True)
    )
    return _markup("trend", "The trend as a table", (period.step.capitalize(), "Value"), rows)


def _markup(
    name: str, title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]
) -> SafeString:
    return format_html(
        '<div class="table-responsive table-of-{}" tabindex="0" role="region" aria-label="{}">'
        '<table class="table card-table numbers"><thead><tr>{}</tr></thead><tbody>{}</tbody>'
        "</table></div>",
        name,
        title,
        format_html_join("", "<th>{}</th>", zip(headings)),
        format_html_join("", "<tr>" + "<td>{}</td>" * len(headings) + "</tr>", rows),
    )


def _counts(*values: int | None) -> list[str]:
    return [amount(value, "count") for value in values]


def _stack_link(row: StackRow | Attention, selection: Selection) -> SafeString:
    return format_html(
        '<a class="row-title" href="{}">{}</a> {}',
        selection.url_of_stack(row.slug),
        row.slug,
        environment_badge(selection.environments[row.environment]),
    )


def _attention_cells(row: Attention, selection: Selection) -> list[str]:
    return [_stack_link(row, selection), reasons(row.slug, row.reasons, selection)]


def _rule_cells(row: RuleRow, selection: Selection) -> list[str]:
    name = rule_title(row.rule)
    if name != row.rule:
        name = format_html('{} <span class="muted mono">{}</span>', name, row.rule)
    return [name, *_counts(row.blocked, row.acknowledged, row.exempted, row.exemptions_granted)]


def _triage_cells(row: TriageRow, selection: Selection) -> list[str]:
    return [row.label, *_counts(row.incidents)]


def _approver_cells(row: ApproverRow, selection: Selection) -> list[str]:
    share = amount(row.share, "ratio")
    return [row.name, *_counts(row.approvals), share, *_counts(row.rejections)]


def _stack_cells(row: StackRow, selection: Selection) -> list[str]:
    lock_wait = amount(row.lock_wait_total, "seconds")
    if row.lock_wait_is_estimate and row.lock_wait_total is not None:
        lock_wait = f"about {lock_wait}"
    return [
        _stack_link(row, selection),
        amount(row.plans, "count"),
        amount(row.plan_success_rate, "ratio"),
        amount(row.applies, "count"),
        amount(row.apply_success_rate, "ratio"),
        amount(row.lead_time_median, "seconds"),
        lock_wait,
        *_counts(row.replaces_applied, row.destroys_applied, row.drift_open),
        *_counts(row.policy_blocks, row.emergencies),
    ]


ATTENTION = Table(
    "attention",
    "Stacks that need attention",
    "No stack needs attention.",
    ("Stack", "Why"),
    lambda report: report.attention,
    _attention_cells,
)
TRIAGE = Table(
    "triage",
    "Outside changes by triage class",
    "No outside change was found in this period.",
    ("Class", "Incidents"),
    lambda report: report.triage,
    _triage_cells,
)
RULES = Table(
    "rules",
    "Policy by rule",
    "No rule blocked a plan, was acknowledged or was exempted in this period.",
    ("Rule", "Blocked", "Acknowledged", "Exempted", "Exemptions granted"),
    lambda report: report.rules,
    _rule_cells,
)
APPROVERS = Table(
    "approvers",
    "Approvals by person",
    "No run reached its quorum or was rejected in this period.",
    ("Person", "Approvals", "Share of approved runs", "Rejections"),
    lambda report: report.approvers,
    _approver_cells,
)
STACKS = Table(
    "stacks",
    "Stacks, busiest first",
    "No stack has anything to show for this period.",
    (
        *("Stack", "Plans", "Plan success", "Applies", "Apply success", "Median lead time"),
        *("Lock wait", "Replaced", "Destroyed", "Open incidents", "Blocked", "Emergencies"),
    ),
    lambda report: sorted(report.stacks, key=lambda row: -row.plans - row.applies),
    _stack_cells,
)

_ALL: tuple[Table[Any], ...] = (ATTENTION, TRIAGE, RULES, APPROVERS, STACKS)


def table_get(name: str) -> Table[Any]:
    for table in _ALL:
        if table.name == name:
            return table
    raise NotFound(f"There is no table named {name[:80]!r}.")
