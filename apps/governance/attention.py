"""Which stacks need attention, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from apps.governance.columns import Columns, Window
from apps.governance.formulas import PLANS
from apps.governance.results import Attention, Reason
from apps.governance.scope import Scope
from apps.governance.tables import PerStack
from apps.runs.models import Job

# Fewer failures than this are a bad day and not yet a pattern.
_FAILED_PLANS = 3

_FAILURES: dict[str, tuple[str, str]] = {
    Job.State.FAILED: ("An apply failed", "apply_success_rate"),
    Job.State.INTERRUPTED: ("An apply was interrupted", "apply_success_rate"),
    Job.State.SUCCEEDED: ("An apply failed its verification", "failed_verifications"),
}

_Found = Iterator[tuple[int, Reason]]


def attention_of(scope: Scope, columns: Columns, window: Window) -> list[Attention]:
    """Stacks are in the order of their gravest reason, and the oldest comes first."""
    in_use = {member.id: member for member in scope.members if member.archived_at is None}
    reasons: defaultdict[int, list[Reason]] = defaultdict(list)
    for found in (
        _failures(scope),
        _emergencies(scope),
        _incidents(scope),
        _overdue_checks(scope),
        _trouble_in_period(scope, PerStack(columns, window)),
    ):
        for stack_id, reason in found:
            if stack_id in in_use:
                reasons[stack_id].append(reason)
    return [Attention(in_use[pk].slug, in_use[pk].environment, why) for pk, why in reasons.items()]


def _failures(scope: Scope) -> _Found:
    latest = {each.stack: each for each in sorted(scope.failures, key=lambda each: each.at)}
    for failure in latest.values():
        what, figure_id = _FAILURES[failure.state]
        text = f"{what} {_ago(failure.at, scope)}, and no good apply has followed."
        yield failure.stack, Reason(text, figure_id, failure.run)


def _emergencies(scope: Scope) -> _Found:
    for each in sorted(scope.emergencies, key=lambda each: each.since):
        if each.until is None:
            text = f"An emergency change made {_ago(each.since, scope)} still awaits its review."
            yield each.stack, Reason(text, "emergencies_unreviewed", each.record)


def _incidents(scope: Scope) -> _Found:
    still_open = sorted((each.since, each.stack) for each in scope.incidents if each.until is None)
    oldest = {stack_id: since for since, stack_id in reversed(still_open)}
    for stack_id, count in Counter(stack_id for _, stack_id in still_open).items():
        ago = _ago(oldest[stack_id], scope)
        text = (
            f"A drift incident is open, first seen {ago}."
            if count == 1
            else f"{count} drift incidents are open, the oldest first seen {ago}."
        )
        yield stack_id, Reason(text, "drift_open")


def _overdue_checks(scope: Scope) -> _Found:
    for member in scope.members:
        if member.punctuality == "overdue":
            yield member.id, Reason("Its drift check is overdue.", "checked_on_schedule")


def _trouble_in_period(scope: Scope, each: PerStack) -> _Found:
    ids = [member.id for member in scope.members]
    for series, figure_id, what in (
        ("outside_write", "outside_state_writes", "Its state was written outside the portal"),
        ("lock_timeout", "lock_timeouts", "A job gave up waiting for its state lock"),
    ):
        for stack_id, count in zip(ids, each.count((series,)).tolist(), strict=True):
            if count:
                times = "once" if count == 1 else f"{count} times"
                yield stack_id, Reason(f"{what} {times} in this period.", figure_id)
    plans = each.count(PLANS)
    failures = plans - each.count(("plan_succeeded",))
    for stack_id, failed, total in zip(ids, failures.tolist(), plans.tolist(), strict=True):
        if failed >= _FAILED_PLANS and failed * 2 >= total:
            text = f"{failed} of its {total} plans in this period did not succeed."
            yield stack_id, Reason(text, "plan_success_rate")


def _ago(moment: datetime, scope: Scope) -> str:
    days = (scope.now - moment).days
    return "within the last day" if days < 1 else "a day ago" if days == 1 else f"{days} days ago"
