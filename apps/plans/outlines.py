"""A masked review taken apart, to compare it with other stacks': its shape, and its values.

Whatever is not lifted out as a value stays in the shape. So two reviews of one shape read the
same, but for their values.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from django.db.models import Count, Sum
from django.db.models.functions import Length

from apps.plans.models import Change, Finding, StoredCode
from apps.runs.models import Run
from iacportal.tf.code_diff.model import CodeDiff, Line
from iacportal.tf.masking.scrubber import HIDDEN
from iacportal.tf.review.plan_review import Row

MOST_ENTRIES = 200
MOST_CHARACTERS = 250_000


class Entry(NamedTuple):
    """A change with its action, a finding with its level, or a file's commands with its status."""

    subject: str
    action: str
    shape: bytes


class Place(NamedTuple):
    subject: str
    attribute: str
    # It is shown only to tell what the change is about, as a resource's ID is.
    is_context: bool = False


class Value(NamedTuple):
    before: str | None
    after: str | None


@dataclass
class Outline:
    entries: list[Entry] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    # One for each place.
    values: list[Value] = field(default_factory=list)
    masked: list[Place] = field(default_factory=list)

    def add_value(self, place: Place, value: Value, *, is_masked: bool = False) -> None:
        self.places.append(place)
        self.values.append(value)
        if is_masked or any(HIDDEN in (side or "") for side in value):
            self.masked.append(place)


def outlines_of(runs: Sequence[Run]) -> dict[int, Outline]:
    """By run ID. A review that is too large to compare has none."""
    ids = _small_enough([run.pk for run in runs])
    outlines = {pk: Outline() for pk in ids}
    changes = Change.objects.filter(run__in=ids).only("run", "section", "address", "diff_json")
    for change in changes.order_by("section", "address", "deposed", "position").iterator():
        _add_change(outlines[change.run_id or 0], change)
    findings = Finding.objects.filter(run__in=ids)
    for finding in findings.order_by("rule", "level", "is_on_change", "address", "message"):
        _add_finding(outlines[finding.run_id or 0], finding)
    folders = {run.pk: run.stack.path for run in runs}
    for code in StoredCode.objects.filter(run__in=ids, earlier=None).iterator(chunk_size=20):
        commands = _commands_in(code.diff, folders[code.run_id])
        if sum(len(line.text) for *_, lines in commands for line in lines) > MOST_CHARACTERS:
            del outlines[code.run_id]
            continue
        for each in commands:
            _add_commands(outlines[code.run_id], *each)
    return outlines


def departures(outline: Outline, usual: Outline) -> list[str]:
    """How one shape differs from another, in words."""
    extra = Counter(outline.entries) - Counter(usual.entries)
    lacking = defaultdict(list)
    for entry in Counter(usual.entries) - Counter(outline.entries):
        lacking[entry.subject].append(entry.action)
    lines = []
    for subject, action, _ in extra:
        if not lacking[subject]:
            lines.append(f"Also has {subject} ({action}).")
        elif (expected := lacking[subject].pop()) != action:
            lines.append(f"Has {subject} as {action}, not {expected}.")
        else:
            lines.append(f"Changes {subject} in another way.")
    gone = (f"Lacks {subject} ({each})." for subject, left in lacking.items() for each in left)
    return [*lines, *gone]


def _small_enough(ids: list[int]) -> list[int]:
    too_large: set[int] = set()
    for rows, size in (
        (Change.objects, Length("diff_json")),
        (Finding.objects, Length("message") + Length("snippet")),
    ):
        totals = rows.filter(run__in=ids).order_by().values_list("run")
        too_large |= {
            pk
            for pk, count, characters in totals.annotate(count=Count("pk"), size=Sum(size))
            if count > MOST_ENTRIES or characters > MOST_CHARACTERS
        }
    return [pk for pk in ids if pk not in too_large]


def _add_change(outline: Outline, change: Change) -> None:
    diff, is_drift = change.diff, change.section == Change.Section.DRIFT
    subject = f"drift of {change.address}" if is_drift else change.address
    # Folding follows from the rest, and only arranges the page.
    unfolded = msgspec.structs.replace(diff, fold="", headline="", fold_note="", odd="")
    bare = msgspec.structs.replace(unfolded, rows=list(map(_bare, diff.rows)), import_id="")
    outline.entries.append(Entry(subject, diff.action, msgspec.json.encode(bare)))
    if HIDDEN in diff.previous_address:
        outline.masked.append(Place(subject, "previous address"))
    if diff.importing:
        outline.add_value(Place(subject, "import ID"), Value(None, diff.import_id))
    for row, path in zip(diff.rows, _paths(diff.rows), strict=True):
        place = Place(subject, path, is_context=row.op in ("same", "skip"))
        if row.op == "skip":
            value = Value(None, row.note)
        else:
            is_repeated = row.op == "same" and row.before == row.after
            value = Value(None if is_repeated else row.before, row.after)
        outline.add_value(place, value, is_masked=row.sensitive or HIDDEN in row.key)


def _bare(row: Row) -> Row:
    return msgspec.structs.replace(
        row,
        before=row.before and "…",
        after=row.after and "…",
        note="" if row.op == "skip" else row.note,
        count=0,
        old_index=None,
        new_index=None,
        segments=(),
    )


def _paths(rows: Iterable[Row]) -> Iterator[str]:
    steps: list[str] = []
    for row in rows:
        step = row.key if row.key[:1] in ("", "[") else f".{row.key}"
        index = row.old_index if row.new_index is None else row.new_index
        is_line = row.kind == "line" and index is not None
        steps[row.depth :] = [f", line {(index or 0) + 1}" if is_line else step]
        yield "".join(steps).removeprefix(".")


def _add_finding(outline: Outline, finding: Finding) -> None:
    subject = f"the finding {finding.rule}"
    if finding.is_on_change:
        subject += f" on {finding.address}"
    outline.entries.append(Entry(subject, finding.level, b""))
    for attribute in ("address", "message", "snippet"):
        outline.add_value(Place(subject, attribute), Value(None, getattr(finding, attribute)))


def _commands_in(code: CodeDiff, folder: str) -> list[tuple[str, str, list[Line]]]:
    """New or changed commands and scripts. No plan shows them, so equal plans can differ here."""
    found = []
    for file in code.files:
        path = file.path.removeprefix(f"{folder}/")
        if file.commands:
            lines = [line for line in file.lines if line.runs]
            found.append((f"commands in {path}", file.status, lines))
        elif file.kind == "script":
            lines = [line for line in file.lines if line.op != " "]
            found.append((f"the script {path}", file.status, lines))
    return sorted(found, key=lambda each: each[0])


def _add_commands(outline: Outline, subject: str, status: str, lines: list[Line]) -> None:
    outline.entries.append(Entry(subject, status, "".join(line.op for line in lines).encode()))
    for line in lines:
        value = Value(line.text, None) if line.op == "-" else Value(None, line.text)
        outline.add_value(Place(subject, f"line {line.new or line.old}"), value)
