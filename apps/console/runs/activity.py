"""What the workers have done for a run: steps, progress with each resource, and the log."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.utils.functional import cached_property
from django.utils.html import format_html
from django.utils.safestring import SafeString

from apps.console.shared import badge_styles
from apps.console.shared.badges import icon
from apps.console.shared.tags import duration
from apps.runs.logs import log_backwards
from apps.runs.models import Job, Run

_RESOURCES_SHOWN = 100
_LOG_CHARACTERS_SHOWN = 200_000
_MOST_TELLING_FIRST = ("failed", "cut_short", "running", "pending", "not_started", "done")
# A job that is killed or lost leaves its last report behind.
_ONCE_OVER = {"running": "cut_short", "pending": "not_started"}
_SHOWN = ("address", "action", "status", "seconds")

Entry = dict[str, Any]


@dataclass(frozen=True)
class JobActivity:
    job: Job

    @property
    def steps(self) -> list[Entry]:
        return self._current(self.job.steps)

    @property
    def resources(self) -> list[Entry]:
        resources = self._current(self.job.progress)
        if self.left_out:
            resources.sort(key=lambda each: _MOST_TELLING_FIRST.index(each["status"]))
        return resources[:_RESOURCES_SHOWN]

    @property
    def resource_lines(self) -> SafeString:
        return SafeString("".join(_resource_line(*map(e.get, _SHOWN)) for e in self.resources))

    @property
    def left_out(self) -> int:
        return max(len(self.job.progress) - _RESOURCES_SHOWN, 0)

    @cached_property
    def done(self) -> int:
        return sum(each["status"] == "done" for each in self.job.progress)

    def _current(self, entries: list[Entry]) -> list[Entry]:
        if self.job.state in Job.ACTIVE_STATES:
            return list(entries)
        return [e | {"status": _ONCE_OVER.get(e["status"], e["status"])} for e in entries]


@lru_cache(maxsize=4096)
def _resource_line(address: str, action: str, status: str, seconds: float) -> SafeString:
    """Everyone who watches gets these lines, and few of them change between two polls."""
    outcome = badge_styles.outcome_style(status)
    return format_html(
        '<li><span class="toned tone-{}">{}</span> <span class="mono">{}</span> '
        '<span class="muted">{}: {}{}</span></li>\n',
        outcome.tone,
        icon(outcome.icon),
        address,
        badge_styles.action_style(action).word,
        outcome.word,
        f", {duration(seconds)}" if seconds else "",
    )


@dataclass(frozen=True)
class LogTail:
    text: str
    last_id: int
    is_clipped: bool


def log_tail(run: Run, after: int = 0) -> LogTail:
    """The end of the log, from the chunk after this ID at the earliest."""
    texts: list[str] = []
    last_id, size = after, 0
    for chunk_id, text in log_backwards(run, after=after):
        if size > _LOG_CHARACTERS_SHOWN:
            return LogTail("".join(reversed(texts)), last_id, is_clipped=True)
        texts.append(text)
        last_id, size = max(last_id, chunk_id), size + len(text)
    return LogTail("".join(reversed(texts)), last_id, is_clipped=False)
