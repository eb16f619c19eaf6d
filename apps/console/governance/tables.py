"""A report's tables, as markup. `downloads` has the same as CSV."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.console.governance.layout import tab_of
from apps.console.governance.selection import Selection
from apps.console.governance.wording import amount, slot_names
from apps.console.shared.badge_styles import rule_title
from apps.console.shared.badges import environment_badge
from apps.core.errors import NotFound
from apps.governance.results import (
    ApproverRow,
    Attention,
    Reading,
    Reason,
    Report,
    RuleRow,
    StackRow,
    TriageRow,
)
from apps.governance.timeline import Timeline

Row = TypeVar("Row")


@dataclass(frozen=True)
class Table(Generic[Row]):
    name: str
    title: str
    when_empty: str
    # The cells of the header row.
    head: SafeString
    rows: Callable[[Report], Sequence[Row]]
    cells: Callable[[Row, Selection], Sequence[str]]

    def markup(self, rows: Iterable[Row], selection: Selection) -> SafeString:
        cells = (self.cells(row, selection) for row in rows)
        return _markup(self.name, self.title, self.head, cells)


def trend_table(readings: Sequence[Reading], timeline: Timeline) -> SafeString:
    """Of one figure, or of a median and its 95th percentile."""
    columns = ([amount(value, each.figure.unit) for value in each.trend] for each in readings)
    head = _head(
        timeline.step.capitalize() if timeline.has_whole_days else "Time",
        *(("Median", "95th percentile") if len(readings) > 1 else ("Value",)),
    )
    rows = zip(slot_names(timeline), *columns, strict=True)
    return _markup("trend", "The trend as a table", head, rows)


def _head(*headings: str) -> SafeString:
    return format_html_join("", "<th>{}</th>", zip(headings))


def _markup(name: str, title: str, head: SafeString, rows: Iterable[Sequence[str]]) -> SafeString:
    cells = (format_html_join("", "<td>{}</td>", zip(row)) for row in rows)
    return format_html(
        '<div class="table-responsive table-of-{}" tabindex="0" role="region" aria-label="{}">'
        '<table class="table card-table numbers"><thead><tr>{}</tr></thead><tbody>{}</tbody>'
        "</table></div>",
        name,
        title,
        head,
        format_html_join("", "<tr>{}</tr>", zip(cells)),
    )


def _counts(*values: int | None) -> list[str]:
    return [amount(value, "count") for value in values]


def stack_link(row: StackRow | Attention, selection: Selection) -> SafeString:
    return format_html(
        '<a class="row-title" href="{}">{}</a> {}',
        selection.url_of_stack(row.slug),
        row.slug,
        environment_badge(selection.environments[row.environment]),
    )


def reason_link(slug: str, reason: Reason, selection: Selection) -> SafeString:
    """To its run, or else to its figure on the stack's own page."""
    if reason.run_id:
        url = reverse("run", args=[reason.run_id])
    else:
        tab = tab_of(reason.figure_id)
        url = selection.url_of_stack(slug, **({"tab": tab} if tab else {}))
        url += f"#{reason.figure_id}"
    return format_html('<a class="reason" href="{}">{}</a>', url, reason.text)


def _attention_cells(row: Attention, selection: Selection) -> list[str]:
    reasons = (reason_link(row.slug, each, selection) for each in row.reasons)
    return [stack_link(row, selection), format_html_join(" ", "{}", zip(reasons))]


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


ATTENTION = Table(
    "attention",
    "Stacks that need attention",
    "No stack needs attention.",
    _head("Stack", "Why"),
    lambda report: report.attention,
    _attention_cells,
)
TRIAGE = Table(
    "triage",
    "Outside changes by triage class",
    "No outside change was found in this period.",
    _head("Class", "Incidents"),
    lambda report: report.triage,
    _triage_cells,
)
RULES = Table(
    "rules",
    "Policy by rule",
    "No rule blocked a plan, was acknowledged or was exempted in this period.",
    _head("Rule", "Blocked", "Acknowledged", "Exempted", "Exemptions granted"),
    lambda report: report.rules,
    _rule_cells,
)
APPROVERS = Table(
    "approvers",
    "Approvals by person",
    "No run reached its quorum or was rejected in this period.",
    _head("Person", "Approvals", "Share of approved runs", "Rejections"),
    lambda report: report.approvers,
    _approver_cells,
)

_ALL: tuple[Table[Any], ...] = (ATTENTION, TRIAGE, RULES, APPROVERS)


def table_get(name: str) -> Table[Any]:
    for table in _ALL:
        if table.name == name:
            return table
    raise NotFound(f"There is no table named {name[:80]!r}.")
