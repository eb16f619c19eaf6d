"""Keeping an open run page current. A poll says what the page has, and gets what it lacks."""

import zlib
from urllib.parse import urlencode

import msgspec

from apps.console.runs.panel import RunPanel
from apps.core.errors import Invalid


class Seen(msgspec.Struct, frozen=True):
    """A checksum or position for each part of the page that is replaced on its own."""

    panel: int = 0
    activity: int = 0
    diff: bool = False
    log: int = 0

    @classmethod
    def now(cls, panel: RunPanel, log: int) -> "Seen":
        jobs = [(job.state, job.steps, job.progress) for job in panel.jobs]
        has_diff = panel.run.summary is not None
        return cls(_checksum(_facts(panel)), _checksum(jobs), has_diff, log)

    @classmethod
    def parse(cls, query: dict[str, object]) -> "Seen":
        try:
            return msgspec.convert(query, cls, strict=False)
        except msgspec.ValidationError:
            raise Invalid("This is not an address that a run's page asks for.") from None

    @property
    def query(self) -> str:
        return urlencode(msgspec.structs.asdict(self))


def _facts(panel: RunPanel) -> list[object]:
    run, ahead = panel.run, panel.job_ahead
    facts: list[object] = [
        (run.status, run.error, run.commit, run.engine_version, run.state_address),
        [(job.state, job.cancel_requested_at, job.kill_requested_at) for job in panel.jobs],
        ahead and ahead.pk,
    ]
    if run.is_undecided:
        facts.append([(decision.pk, decision.withdrawn_at) for decision in panel.decisions])
    if run.is_waiting:
        facts += [[check.problem for check in panel.checks], panel.credentials, panel.later.facts]
        facts.append(panel.promotion and panel.promotion.status)
    return facts


def _checksum(value: object) -> int:
    return zlib.crc32(msgspec.json.encode(value))
