"""Probes side by side, each tried until it passes or runs out of retries or time."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from iacportal.probes.checks import Spec, attempt
from iacportal.probes.errors import ProbeError, Refused


@dataclass(frozen=True)
class Outcome:
    passed: bool
    detail: str
    attempts: int


def run_probes(specs: Sequence[Spec]) -> list[Outcome]:
    trials = [_Trial(spec) for spec in specs]
    for trial in trials:
        trial.start()
    return [trial.result() for trial in trials]


class _Trial(threading.Thread):
    """A daemon, as neither a resolver nor a server that drips its answer can be cut short."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(daemon=True)
        self._spec = spec
        self._deadline = time.monotonic() + spec.deadline_seconds
        self._late = f"The deadline of {spec.deadline_seconds:g} s ran out."
        self._outcome = Outcome(False, self._late, 1)

    def run(self) -> None:
        spec = self._spec
        for number in range(1, spec.retries + 2):
            try:
                self._note(Outcome(True, attempt(spec), number))
                return
            except ProbeError as error:
                is_last = isinstance(error, Refused) or number > spec.retries
                detail = str(error) if is_last else f"{error} {self._late}"
                self._note(Outcome(False, detail, number))
                if is_last or time.monotonic() + spec.pause_seconds >= self._deadline:
                    return
            time.sleep(spec.pause_seconds)

    def result(self) -> Outcome:
        self.join(self._deadline - time.monotonic())
        return self._outcome

    def _note(self, outcome: Outcome) -> None:
        if time.monotonic() < self._deadline:
            self._outcome = outcome
