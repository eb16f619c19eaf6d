"""How often open run pages are told to ask again."""

import heapq
import re
from types import SimpleNamespace

import pytest

from apps.console.runs import views
from apps.console.runs.pace import Pace
from tests.support.runs import applying, as_user, poll_address


def waits_of(watchers, pace, *, start=1000):
    """The waits given in the last half of a minute in which each watcher does as told."""
    turns, waits = [start + n / watchers for n in range(watchers)], []
    while (now := heapq.heappop(turns)) < start + 60:
        wait = pace.book_turn(now=now)
        heapq.heappush(turns, now + wait / 1000)
        if now > start + 30:
            waits.append(wait)
    return set(waits)


@pytest.mark.parametrize(
    ("watchers", "wait"), [(1, 500), (12, 500), (25, 1000), (40, 1600), (50, 2000), (500, 2000)]
)
def test_watchers_share_25_polls_a_second_within_bounds(watchers, wait):
    assert waits_of(watchers, Pace()) == {wait}


def test_polls_are_quick_again_as_soon_as_the_crowd_has_left():
    pace = Pace()
    waits_of(500, pace)
    assert pace.book_turn(now=1062) == 500


def wait_in(response):
    return int(re.search(r'id="poller" [^>]*hx-trigger="every (\d+)ms"', response.text)[1])


def test_an_answer_gives_the_next_free_turn_counting_polls_that_found_nothing(
    cast, stack, monkeypatch
):
    monkeypatch.setattr(views, "_pace", Pace())
    monkeypatch.setattr(views, "time", SimpleNamespace(monotonic=lambda: 1000))
    job, client = applying(cast, stack), as_user(cast.viewer)
    page = client.get(f"/runs/{job.run_id}/")
    assert wait_in(page) == 500
    assert [client.get(poll_address(page)).status_code for _ in range(15)] == [204] * 15
    job.set(steps=[{"name": "Apply", "status": "running", "seconds": 0}])
    assert wait_in(client.get(poll_address(page))) == 500 + 15 * 40
