"""How soon an open run page may ask again, so that a crowd's polls leave room for other pages."""

QUICKEST_MS = 500
SLOWEST_MS = 2000
_POLLS_A_SECOND = 25


class Pace:
    """Hands out one process's turns. There is no lock: at worst, two polls share a turn."""

    def __init__(self) -> None:
        self._last_turn_ms = 0

    def book_turn(self, *, now: float) -> int:
        """The milliseconds until the next free turn. `now` is in seconds, on a monotonic clock."""
        now_ms = round(now * 1000)
        until_free = self._last_turn_ms + 1000 // _POLLS_A_SECOND - now_ms
        wait = min(max(until_free, QUICKEST_MS), SLOWEST_MS)
        self._last_turn_ms = now_ms + wait
        return wait
