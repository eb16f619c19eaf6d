"""A report's tables."""

from collections import Counter

import numpy as np

from apps.accounts.models import User
from apps.drift.models import Triage
from apps.governance.columns import Column, Columns, Window
from apps.governance.formulas import APPLIES, CHECKS, FORMULAS, PLANS, QUORUMS, Names
from apps.governance.results import ApproverRow, RuleRow, StackRow, TriageRow
from apps.governance.scope import Scope

_BY_RULE = ("rule_blocked", "rule_acknowledged", "rule_exempted", "exemption_granted")


def rule_rows(columns: Columns, window: Window) -> list[RuleRow]:
    counts = [columns.count_by_label(name, window) for name in _BY_RULE]
    rules = {rule for each in counts for rule in each}
    rows = [RuleRow(rule, *(each.get(rule, 0) for each in counts)) for rule in rules]
    return sorted(rows, key=lambda row: (-sum(row[1:]), row.rule))


def triage_rows(columns: Columns, window: Window) -> list[TriageRow]:
    rows = [
        TriageRow(triage, Triage(triage).label if triage else "Not triaged", count)
        for triage, count in columns.count_by_label("incident_opened", window).items()
    ]
    return sorted(rows, key=lambda row: (-row.incidents, row.label))


def approver_rows(columns: Columns, window: Window) -> list[ApproverRow]:
    approvals, rejections = (
        Counter(columns.values([name], window).astype(int).tolist())
        for name in ("approval", "rejected")
    )
    quorums = columns.count(QUORUMS, window)
    # 0 is nobody's ID. With it, the query is made even when nobody decided anything.
    people = User.objects.filter(pk__in={0, *approvals, *rejections}).values_list("pk", "username")
    rows = [
        ApproverRow(
            name, approvals[pk], approvals[pk] / quorums if quorums else None, rejections[pk]
        )
        for pk, name in people
    ]
    return sorted(rows, key=lambda row: (-row.approvals, row.name))


class PerStack:
    """Each result has one entry for each of the scope's members."""

    def __init__(self, columns: Columns, window: Window) -> None:
        self._columns, self._window = columns, window

    def count(self, names: Names) -> Column:
        return self._columns.per_member(self._columns.members(names, self._window))

    def figure(self, figure_id: str) -> list[float | None]:
        formula = FORMULAS[figure_id]
        if formula.method == "median":
            return self._median(formula.of)
        found, among = self.count(formula.of), self.count(formula.among)
        if formula.method == "share":
            return _where(among > 0, found / np.maximum(among, 1))
        return _where(
            found + among > 0, self._sum(formula.of) if formula.method == "sum" else found
        )

    def tally(self, figure_id: str) -> list[int | None]:
        return [None if value is None else int(value) for value in self.figure(figure_id)]

    def _sum(self, names: Names) -> Column:
        members = self._columns.members(names, self._window)
        return self._columns.per_member(members, self._columns.values(names, self._window))

    def _median(self, names: Names) -> list[float | None]:
        values = self._columns.values(names, self._window)
        members, counts = self._columns.members(names, self._window), self.count(names)
        # The extra value is what a last stack without any points at.
        ordered = np.append(values[np.lexsort((values, members))], 0)
        starts = counts.cumsum() - counts
        middle = ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]
        return _where(counts > 0, middle / 2)


def stack_rows(scope: Scope, columns: Columns, window: Window) -> list[StackRow]:
    start, end = window
    each, incidents, emergencies = PerStack(columns, window), columns.incidents, columns.emergencies
    applies = each.count(APPLIES)
    still_open = columns.per_member(incidents.member[incidents.open_at(end)])
    in_period = (emergencies.since >= start) & (emergencies.since < end)
    made = columns.per_member(emergencies.member[in_period])
    rows = zip(
        [member.slug for member in scope.members],
        [member.environment for member in scope.members],
        [member.team or "" for member in scope.members],
        each.count(PLANS).tolist(),
        each.figure("plan_success_rate"),
        applies.tolist(),
        each.figure("apply_success_rate"),
        each.figure("lead_time_median"),
        each.figure("lock_wait_total"),
        (each.count(("lock_estimate",)) > 0).tolist(),
        each.tally("replaces_applied"),
        each.tally("destroys_applied"),
        _where(still_open + each.count(CHECKS) > 0, still_open),
        each.tally("manual_changes"),
        each.tally("policy_blocks"),
        _where(made + applies > 0, made),
        strict=True,
    )
    return list(map(StackRow._make, rows))


def _where(has_data: Column, values: Column) -> list[float | None]:
    pairs = zip(has_data.tolist(), values.tolist(), strict=True)
    return [value if known else None for known, value in pairs]
