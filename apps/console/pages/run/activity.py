"""What the workers have done for a run: steps, progress with each resource, and the log."""

from dataclasses import dataclass
from typing import Any

from apps.runs.models import Job, Run

_RESOURCES_SHOWN = 100
_LOG_CHARACTERS_SHOWN = 200_000
_MOST_TELLING_FIRST = ("failed", "cut_short", "running", "pending", "not_started", "done")
# A job that is killed or lost leaves its last report behind.
_ONCE_OVER = {"running": "cut_short", "pending": "not_started"}

Entry = dict[str, Any]


@dataclass(frozen=True)
class JobActivity:
    job: Job

    @property
    def steps(self) -> list[Entry]:
        return self._as_they_stand(self.job.steps)

    @property
    def resources(self) -> list[Entry]:
        resources = self._as_they_stand(self.job.progress)
        if self.left_out:
            resources.sort(key=lambda each: _MOST_TELLING_FIRST.index(each["status"]))
        return resources[:_RESOURCES_SHOWN]

    @property
    def left_out(self) -> int:
        return max(len(self.job.progress) - _RESOURCES_SHOWN, 0)

    @property
    def done(self) -> int:
        return sum(each["status"] == "done" for each in self.job.progress)

    def _as_they_stand(self, entries: list[Entry]) -> list[Entry]:
        renamed = {} if self.job.state in Job.ACTIVE_STATES else _ONCE_OVER
        return [each | {"status": renamed.get(each["status"], each["status"])} for each in entries]


@dataclass(frozen=True)
class LogTail:
    text: str
    last_id: int
    is_clipped: bool


def log_tail(run: Run, after: int = 0) -> LogTail:
    """The end of the log, from the chunk after this ID at the earliest."""
    newest_first = run.log_chunks.filter(pk__gt=after).order_by("-pk").values_list("pk", "text")
    texts: list[str] = []
    last_id, size = after, 0
    for chunk_id, text in newest_first.iterator(100):
        if size > _LOG_CHARACTERS_SHOWN:
            return LogTail("".join(reversed(texts)), last_id, is_clipped=True)
        texts.append(text)
        last_id, size = max(last_id, chunk_id), size + len(text)
    return LogTail("".join(reversed(texts)), last_id, is_clipped=False)
