"""What every step of one job shares."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from apps.credentials.granting import Grantor
from apps.credentials.identities import identity_of
from apps.credentials.services import module_access
from apps.pipelines import host
from apps.pipelines.errors import JobCanceled, JobFailed
from apps.pipelines.folder import JobFolder
from apps.pipelines.steps.masking import JobMasking
from apps.pipelines.worker.reporter import Reporter
from apps.runs.models import Job
from apps.stacks.effective import effective_variables
from iacportal import git
from iacportal.sandbox import Process
from iacportal.tf.formats.events import Event, EventReader, live_line
from iacportal.tf.masking.secrets import Scrubber

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
# How long an engine that writes no state gets to stop by itself.
_GRACE_SECONDS = 30


class JobContext:
    def __init__(self, job: Job, reporter: Reporter, folder: JobFolder, scrubber: Scrubber) -> None:
        self.job, self.run, self.stack = job, job.run, job.stack
        self.reporter = reporter
        self.folder = folder
        self.scrubber = scrubber
        # Read once, so that what is fingerprinted is what the engine gets.
        effective = effective_variables(self.stack)
        self.variables = effective.in_force
        self.identity = identity_of(self.stack)
        self.grantor = Grantor(self.run, self.identity, self.variables)
        self.module_access = module_access(self.stack)
        self._steps: list[dict[str, object]] = []
        self.limit_time(self.stack.plan_timeout_seconds)
        self.masking = JobMasking(job, scrubber, effective)
        scrubber.inject(git.access_secrets([*self.stack.repository.access, *self.module_access]))

    def remote(self) -> git.Remote:
        return host.remote(
            self.stack.repository,
            other_hosts=self.module_access,
            canceled=lambda: self._called_off or self.out_of_time,
        )

    def log(self, *lines: str) -> None:
        self.reporter.log(map(self.scrubber.text, lines))

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        started, status = time.monotonic(), "failed"
        self.log(f"== {name}")
        self.reporter.update(
            steps=[*self._steps, {"name": name, "status": "running", "seconds": 0}]
        )
        try:
            yield
            status = "done"
        except git.GitCanceled:
            self.raise_if_stopped()
            raise
        finally:
            seconds = round(time.monotonic() - started, 2)
            self._steps = [*self._steps, {"name": name, "status": status, "seconds": seconds}]
            self.reporter.update(steps=self._steps)

    def limit_time(self, seconds: int | None) -> None:
        self._time_limit = seconds
        self._deadline = float("inf") if seconds is None else time.monotonic() + seconds

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    @property
    def _called_off(self) -> bool:
        return self.reporter.cancel_requested or self.reporter.lease_lost

    def raise_if_stopped(self) -> None:
        if self._called_off:
            raise JobCanceled
        if self.out_of_time:
            raise JobFailed(
                f"It was stopped at its time limit of {self._time_limit} s. Find what is slow in "
                "the log, or raise the limit in the stack's settings."
            )

    def watch(self, process: Process) -> int:
        """Wait for a command whose work is worthless once the job is stopped."""
        exit_code = self.follow(process)
        self.raise_if_stopped()
        return exit_code

    def follow(
        self,
        process: Process,
        *,
        on_events: Callable[[Sequence[Event]], None] | None = None,
        writes_state: bool = False,
    ) -> int:
        """Wait for a command, logging its events as they come if `on_events` is given.

        One that writes state is never killed, nor stopped for a lost lease, unless a person asks.
        """
        reader = EventReader(process.stdout)
        kill_at = float("inf")
        while True:
            exit_code = process.wait(_POLL_SECONDS)
            if on_events:
                self._pass_on(reader, on_events, final=exit_code is not None)
            if exit_code is not None:
                return exit_code
            called_off = self.reporter.cancel_requested if writes_state else self._called_off
            if called_off or self.out_of_time:
                process.interrupt()
                # Killed, a check that only gives way could leave its backend locked.
                is_patient = self.reporter.only_gives_way and not self.out_of_time
                if not (writes_state or is_patient):
                    kill_at = min(kill_at, time.monotonic() + _GRACE_SECONDS)
            if self.reporter.kill_requested or time.monotonic() > kill_at:
                process.kill()

    def _pass_on(
        self, reader: EventReader, on_events: Callable[[Sequence[Event]], None], *, final: bool
    ) -> None:
        try:
            if events := reader.read(final):
                self.log(*filter(None, map(live_line, events)))
                on_events(events)
        except Exception:
            # Giving up here would interrupt the engine over a line of its output.
            logger.exception("Run %s: the engine's events could not be read", self.run.pk)
