"""The engine's `-json` streams.

A secret can be born in the middle of a step, before anything is known to mark it. So only
`live_line` and `Progress` may be shown while a step runs. The rest waits for its end.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import members
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.masking.snippets import hide_literals
from iacportal.tf.masking.spellings import printable

MAX_SHOWN_LENGTH = 4000
MAX_DETAIL_LENGTH = 20_000
# The engine saves its state before it exits with one of these. Any other is a crash or a kill.
ORDERLY_EXIT_CODES = (0, 1)

# For each action: while it runs, and once it is done.
_VERBS = {
    "create": ("creating", "created"),
    "update": ("updating", "updated"),
    "delete": ("destroying", "destroyed"),
    "replace": ("replacing", "replaced"),
    "read": ("reading", "read"),
    "forget": ("forgetting", "forgotten"),
    "import": ("importing", "imported"),
    "move": ("moving", "moved"),
}
_STATE_ONLY_ACTIONS = ("forget", "import", "move")
_RESOURCE_LINES = {
    "refresh_start": "refreshing",
    "resource_drift": "differs from the state",
    "provision_start": "provisioning",
    "provision_complete": "provisioned",
    "provision_errored": "provisioning failed",
}
_TEXT_TYPES = ("", "log", "output", "init_output")
_LOCK_WAIT = "state_lock_acquire"
UNREADABLE = "unreadable"
_WITHHELD = "Output that could not be parsed is withheld, since it may hold secrets."
# OpenTofu leaves its own markup for colours in some messages.
_COLOUR_MARKUP = re.compile(r"\[(?:reset|bold)\](?:\[(?:red|green|yellow|cyan)\])*")
_DUMP_MEMBER = b'"state":{'


class Diagnostic(Struct, frozen=True):
    severity: str
    summary: str
    detail: str = ""
    address: str = ""
    file: str = ""
    line: int | None = None
    snippet: str = ""


class Event(Struct, gc=False):
    """`text`, `id_value` and `diagnostic` are as the engine wrote them, secrets included."""

    type: str = ""  # Empty for a line that has none, and UNREADABLE for one that is not JSON.
    time: datetime | None = None
    address: str = ""
    action: str = ""
    seconds: float = 0
    text: str = ""
    id_value: str = ""
    diagnostic: Diagnostic | None = None


class EventReader:
    """Follows a file that the engine is still writing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._unfinished = b""

    def read(self, final: bool = False) -> list[Event]:
        """The events since the last call. `final` also takes a last line that has no end."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            data = b""
        self._offset += len(data)
        lines = (self._unfinished + data).split(b"\n")
        self._unfinished = b"" if final else lines.pop()
        return [parse_event(line.decode(errors="replace")) for line in lines if line.strip()]


def stderr_events(path: Path) -> list[Event]:
    """Standard error is plain text. Only what looks like a piece of JSON is unreadable there."""
    return [
        Event(text=event.text)
        if event.type == UNREADABLE and not event.text.lstrip().startswith(("{", '"'))
        else event
        for event in EventReader(path).read(final=True)
    ]


class _Dump(Struct):
    state: msgspec.Raw = msgspec.Raw()


def dumped_state(path: Path) -> bytes | None:
    """The state that an engine prints when it can write neither its backend nor a file.

    None if there is no such line, and empty if it is cut off.
    """
    found = None
    with path.open("rb") as stream:
        for line in stream:
            if _DUMP_MEMBER in line:
                try:
                    found = bytes(msgspec.json.decode(line, type=_Dump).state) or found
                except (ValueError, RecursionError):
                    found = found or b""
    return found


def parse_event(line: str) -> Event:
    try:
        fields = msgspec.json.decode(line, type=dict[str, Json])
    except (ValueError, RecursionError):
        return Event(UNREADABLE, text=line)
    subject = members(fields, "hook") or members(fields, "change")
    kind, action = _text(fields, "type"), _text(subject, "action")
    seconds = subject.get("elapsed_seconds")
    return Event(
        type=kind,
        time=_time(_text(fields, "@timestamp")),
        address=printable(_text(members(subject, "resource"), "addr")).replace("\n", " "),
        action="forget" if action == "remove" else action,
        seconds=seconds if isinstance(seconds, int | float) else 0,
        text=_text(subject, "output")
        if kind == "provision_progress"
        else _text(fields, "@message"),
        id_value=_text(subject, "id_value"),
        diagnostic=_diagnostic(members(fields, "diagnostic")) if kind == "diagnostic" else None,
    )


def _text(fields: dict[str, Json], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def _time(stamp: str) -> datetime | None:
    try:
        return datetime.fromisoformat(stamp).astimezone()
    except (ValueError, OverflowError):
        return None


def _diagnostic(fields: dict[str, Json]) -> Diagnostic:
    place = members(fields, "range")
    line = members(place, "start").get("line")
    return Diagnostic(
        severity="warning" if fields.get("severity") == "warning" else "error",
        summary=_text(fields, "summary"),
        detail=_text(fields, "detail"),
        address=_text(fields, "address"),
        file=_text(place, "filename"),
        line=line if isinstance(line, int) else None,
        snippet=_text(members(fields, "snippet"), "code"),
    )


def live_line(event: Event) -> str | None:
    """A log line made of the address, the action and the time taken, and nothing else."""
    if event.type == _LOCK_WAIT:
        return "Waiting for the state lock"
    doing, done = _VERBS.get(event.action, ("changing", "changed"))
    lines = {
        "planned_change": f"will be {done}" if event.action != "noop" else "",
        "apply_start": doing,
        "apply_progress": f"still {doing} after {event.seconds:.0f}s",
        "apply_complete": f"{done} after {event.seconds:.0f}s",
        "apply_errored": f"{doing} failed after {event.seconds:.0f}s",
    }
    line = lines.get(event.type) or _RESOURCE_LINES.get(event.type)
    return f"{event.address}: {line}" if line and event.address else None


def withheld_text(events: Iterable[Event], scrubber: Scrubber) -> list[str]:
    """Ids, provisioner output and messages, for a scrubber that knows the step's outcome."""
    entries: list[tuple[str, str]] = []
    for event in events:
        if event.type == "provision_progress":
            entries.append((f"{event.address} (provisioner): ", event.text))
        elif event.type == "apply_complete" and event.id_value:
            entries.append((f"{event.address}: id = ", event.id_value))
        elif event.type in _TEXT_TYPES and event.text:
            entries.append(("", event.text))
        elif event.type == UNREADABLE and entries[-1:] != [("", _WITHHELD)]:
            entries.append(("", _WITHHELD))
    # Resources run side by side, so each one's output is a stream of its own.
    streams: defaultdict[str, list[str]] = defaultdict(list)
    for prefix, text in entries:
        streams[prefix].append(printable(text))
    scrubbed = {prefix: iter(scrubber.pieces(texts)) for prefix, texts in streams.items()}
    return [
        scrubber.text(prefix) + _cut(line, MAX_SHOWN_LENGTH)
        for prefix, _ in entries
        for line in _without_colours(next(scrubbed[prefix]), is_engines=not prefix).split("\n")
        if line.strip()
    ]


def _without_colours(scrubbed: str, *, is_engines: bool) -> str:
    """Only after scrubbing, since a secret with such a word in it would no longer be found."""
    return _COLOUR_MARKUP.sub("", scrubbed) if is_engines else scrubbed


def diagnostics(events: Iterable[Event], scrubber: Scrubber) -> list[Diagnostic]:
    def shown(text: str, limit: int = MAX_SHOWN_LENGTH) -> str:
        return _cut("\n".join(scrubber.pieces(printable(text).split("\n"))), limit)

    found = (
        Diagnostic(
            severity=raw.severity,
            summary=shown(raw.summary),
            detail=shown(raw.detail, MAX_DETAIL_LENGTH),
            address=shown(raw.address),
            file=shown(raw.file),
            line=raw.line,
            snippet=shown(hide_literals(raw.snippet, raw.file)) if _quotes_code(raw) else "",
        )
        for event in events
        if (raw := event.diagnostic)
    )
    return list(dict.fromkeys(found))


def _quotes_code(diagnostic: Diagnostic) -> bool:
    """After a broken string, the quoted line may be the string's own text."""
    broken = ("Invalid multi-line string", "Unterminated template string", "Invalid character")
    return bool(diagnostic.snippet) and not diagnostic.summary.startswith(broken)


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]} [{len(text) - limit:,} more characters left out]"


def lock_wait_estimate(events: Sequence[Event]) -> float:
    """Seconds from the engine's start to its first sign of life after it began to wait.

    No event says that the lock was taken, so this includes start-up and is an upper bound.
    """
    timed = [(event.type, event.time) for event in events if event.time]
    waiting = False
    for kind, time in timed:
        if kind == _LOCK_WAIT:
            waiting = True
        elif waiting:
            return max((time - timed[0][1]).total_seconds(), 0.0)
    return 0.0


def lock_timed_out(events: Sequence[Event]) -> bool:
    """Whether somebody else's lock ended the step, rather than a cancel or a refused request."""
    if any(event.type == "log" and "Interrupt received" in event.text for event in events):
        return False
    return any(
        found.summary == "Error acquiring the state lock"
        and ("Lock Info" in found.detail or "already locked" in found.detail)
        for event in events
        if (found := event.diagnostic)
    )


class ResourceProgress(Struct):
    action: str
    status: Literal["pending", "running", "done", "failed"] = "pending"
    seconds: float = 0


class Progress:
    """How far an apply has come with each resource."""

    def __init__(self) -> None:
        self.resources: dict[str, ResourceProgress] = {}
        # A replace is two operations, and each deposed object at the address is one more.
        self._operations_left: defaultdict[str, int] = defaultdict(int)
        self._seconds_done: defaultdict[str, float] = defaultdict(float)

    def update(self, event: Event) -> None:
        if event.type == "change_summary":
            self._finish()
        elif not event.address or event.action == "noop":
            return
        elif event.type == "planned_change":
            self._expect(event)
        elif event.type in ("apply_start", "apply_progress", "apply_complete", "apply_errored"):
            self._advance(event)

    def _expect(self, event: Event) -> None:
        resource = self.resources.setdefault(event.address, ResourceProgress(event.action))
        if event.action != "delete":
            resource.action = event.action
        if event.action not in _STATE_ONLY_ACTIONS:
            self._operations_left[event.address] += 2 if event.action == "replace" else 1

    def _advance(self, event: Event) -> None:
        resource = self.resources.setdefault(event.address, ResourceProgress(event.action))
        resource.seconds = self._seconds_done[event.address] + event.seconds
        if event.type == "apply_errored" or resource.status == "failed":
            resource.status = "failed"
        elif event.type == "apply_complete":
            self._seconds_done[event.address] = resource.seconds
            self._operations_left[event.address] -= 1
            resource.status = "running" if self._operations_left[event.address] > 0 else "done"
        else:
            resource.status = "running"

    def _finish(self) -> None:
        """Only a successful apply ends with a summary. State-only changes have no other event."""
        for resource in self.resources.values():
            if resource.status == "running" or resource.action in _STATE_ONLY_ACTIONS:
                resource.status = "done"
