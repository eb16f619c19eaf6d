"""Plans that make the same change, with all that differs between them, and the odd ones out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from apps.plans.outlines import Entry, Outline, Place, Value, departures, outlines_of
from apps.runs.models import Run
from iacportal.tf.masking.scrubber import HIDDEN

MOST_GROUPS = 10
MOST_DIFFERING_VALUES = 100
_MOST_DEPARTURES = 10


@dataclass(frozen=True)
class Difference:
    place: Place
    shown: Value
    # The plans that have another value. All the rest have the one that is shown.
    others: dict[Value, list[Run]]


@dataclass(frozen=True)
class Group:
    # The first is the one whose diff stands for them all.
    runs: list[Run]
    differences: list[Difference]
    masked: list[Place]
    # Each is alone with a new value on which most of the group agrees.
    outliers: set[Run]
    # From the largest group.
    departures: list[str]


@dataclass(frozen=True)
class OddOne:
    run: Run
    reasons: list[str]


def grouped(runs: Sequence[Run]) -> tuple[list[Group], list[OddOne]]:
    """Each run is in exactly one group, or is an odd one. The largest group comes first."""
    outlines = outlines_of(runs)
    doubts = {run: doubt for run in runs if (doubt := _doubt(run, outlines.get(run.pk)))}
    # A group names its values by stack, which would not tell two plans of one stack apart.
    plans_of_stack = Counter(run.stack_id for run in runs)
    for run in runs:
        if plans_of_stack[run.stack_id] > 1:
            doubts.setdefault(run, "Its stack has another waiting plan of this commit.")
    by_shape: defaultdict[tuple[str, tuple[Entry, ...]], list[Run]] = defaultdict(list)
    for run in runs:
        if run not in doubts:
            by_shape[run.mode, tuple(outlines[run.pk].entries)].append(run)

    alike = []
    for same_shape in by_shape.values():
        close = _close_to_typical(same_shape, outlines)
        far = f"Over {MOST_DIFFERING_VALUES} of its values differ from those of {close[0].stack}."
        doubts |= dict.fromkeys(set(same_shape) - set(close), far)
        if len(close) > 1:
            alike.append(close)
    alike.sort(key=len, reverse=True)
    for members in alike[MOST_GROUPS:]:
        doubts |= dict.fromkeys(members, f"Only the {MOST_GROUPS} largest groups are shown.")
    del alike[MOST_GROUPS:]

    usual = alike[0][0] if alike else None
    groups = [_group(each, outlines, _departures(each[0], usual, outlines)) for each in alike]
    placed = {run for group in groups for run in group.runs}
    odd_ones = []
    for run in runs:
        if run not in placed:
            reasons = [doubts[run]] if run in doubts else []
            reasons += _departures(run, usual, outlines)
            odd_ones.append(OddOne(run, reasons or ["No other plan makes this change."]))
    return groups, odd_ones


def _doubt(run: Run, outline: Outline | None) -> str:
    if run.is_emergency:
        return "It is an emergency."
    if run.mode == Run.Mode.DESTROY:
        return "It destroys the whole stack."
    if outline is None:
        return "It is too large to compare."
    if not outline.entries:
        return "It shows no change that could be compared."
    if any(HIDDEN in entry.subject for entry in outline.entries):
        return "A secret is masked in one of its addresses, so they cannot be compared."
    return ""


def _close_to_typical(runs: list[Run], outlines: dict[int, Outline]) -> list[Run]:
    """The plan with the commonest values first, then those that are near enough to list."""
    values = {run: outlines[run.pk].values for run in runs}
    counts = [Counter(column) for column in zip(*values.values(), strict=True)]
    typical = max(
        runs, key=lambda run: sum(n[value] for n, value in zip(counts, values[run], strict=True))
    )

    def is_near(run: Run) -> bool:
        pairs = zip(values[run], values[typical], strict=True)
        return sum(own != shown for own, shown in pairs) <= MOST_DIFFERING_VALUES

    return [typical, *(run for run in runs if run != typical and is_near(run))]


def _group(runs: list[Run], outlines: dict[int, Outline], from_largest: list[str]) -> Group:
    shown = outlines[runs[0].pk]
    differences, outliers = [], set()
    for index, place in enumerate(shown.places):
        holders = defaultdict(list)
        for run in runs:
            holders[outlines[run.pk].values[index]].append(run)
        if len(holders) > 1:
            if not place.is_context:
                outliers |= _alone(holders)
            del holders[shown.values[index]]
            differences.append(Difference(place, shown.values[index], dict(holders)))
    masked = dict.fromkeys(place for run in runs for place in outlines[run.pk].masked)
    return Group(runs, differences, list(masked), outliers, from_largest)


def _alone(holders: dict[Value, list[Run]]) -> set[Run]:
    by_result: defaultdict[str | None, list[Run]] = defaultdict(list)
    for value, runs in holders.items():
        by_result[value.after] += runs
    sizes = [len(runs) for runs in by_result.values()]
    has_majority = max(sizes) * 2 > sum(sizes)
    return {runs[0] for runs in by_result.values() if has_majority and len(runs) == 1}


def _departures(run: Run, usual: Run | None, outlines: dict[int, Outline]) -> list[str]:
    if usual is None or run.pk not in outlines:
        return []
    lines = departures(outlines[run.pk], outlines[usual.pk])
    if run.mode not in (usual.mode, Run.Mode.DESTROY):
        lines.insert(0, f"Its mode is “{run.get_mode_display()}”.")
    if rest := lines[_MOST_DEPARTURES:]:
        return [*lines[:_MOST_DEPARTURES], f"And {len(rest)} more."]
    return lines
