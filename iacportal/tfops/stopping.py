"""Ctrl-C, termination and the time limit. None of them may abandon a running engine."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from iacportal.tfops.outcome import Exit, Failure


class Stopped(BaseException):
    """Raised from a signal handler, so no `except Exception` on the way may catch it."""


class Stopper:
    """The first request to stop raises `Stopped`, unless it is held. Later ones do nothing."""

    def __init__(self) -> None:
        self.requested = False
        self._timed_out = False
        self._held = False
        self._seconds = 0.0

    @contextmanager
    def listening(self) -> Iterator[None]:
        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGALRM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._request) for number in numbers}
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            for number, handler in before.items():
                signal.signal(number, handler)

    def limit(self, seconds: float) -> None:
        self._seconds = seconds
        signal.setitimer(signal.ITIMER_REAL, seconds)

    def hold(self) -> None:
        """From here on a request is only noted, for whoever runs an engine to act on."""
        self._held = True

    def release(self) -> None:
        """Ends `hold`, and acts on a request that has come since."""
        self._held = False
        if self.requested:
            raise Stopped

    def failure(self) -> Failure:
        if self._timed_out:
            return Failure(
                f"Stopped at the time limit of {self._seconds:g} seconds.",
                "Run the command again with a longer --timeout.",
                Exit.TIMED_OUT,
            )
        return Failure("Interrupted.", "Run the command again.")

    def _request(self, number: int, _frame: object) -> None:
        if self.requested:
            return
        self.requested, self._timed_out = True, number == signal.SIGALRM
        if not self._held:
            raise Stopped
