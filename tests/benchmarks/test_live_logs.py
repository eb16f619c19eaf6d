"""The everyday pages, while fifty people watch applies that are logging."""

import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from html import unescape
from itertools import cycle

import urllib3

from apps.accounts.models import Role
from apps.runs.models import Job, LogChunk
from tests.benchmarks.measuring import high_percentile, report, seconds
from tests.support.cast import make_user
from tests.support.portal import eventually
from tests.support.runs import as_user

WATCHERS = 50
APPLIES = 3
WATCH_SECONDS = 25
# Ten at a time, so that resources start and end all the while, for longer than the watch.
SLOW_RESOURCES = """
resource "terraform_data" "slow" {
  count = 300
  provisioner "local-exec" { command = "sleep ${3 + count.index % 20 / 10}" }
}
"""
POLLER = re.compile(r'id="poller" hx-get="([^"]+)" hx-trigger="every (\d+)ms"')


class Visitor:
    """Lighter than `requests`, since fifty of these share the cores with the portal."""

    def __init__(self, portal, user):
        cookies = "; ".join(f"{name}={each.value}" for name, each in as_user(user).cookies.items())
        self._pool = urllib3.connection_from_url(portal.url, headers={"Cookie": cookies})

    def get(self, path):
        reply = self._pool.request("GET", path, redirect=False, timeout=60)
        assert reply.status in (200, 204), f"{path}: {reply.status}"
        return reply.data.decode()


def watch(visitor, page, *, until):
    """Polls where and as often as the page says. Returns the wait before each answer with lines."""
    address, interval = POLLER.search(page).groups()
    waits = []
    while time.monotonic() < until:
        time.sleep(int(interval) / 1000)
        if answer := visitor.get(unescape(address)):
            if 'id="log-text"' in answer:
                waits.append(int(interval) / 1000)
            address, interval = POLLER.search(answer).groups()
    return waits


def browse(visitor, paths, *, until):
    """Each page's 95th percentile. They take turns, with no pause."""
    rounds = []
    while len(rounds) < 2 or time.monotonic() < until:
        rounds.append([seconds(partial(visitor.get, path)) for path in paths])
    return dict(zip(paths, map(high_percentile, zip(*rounds, strict=True)), strict=True))


def test_other_pages_stay_quick_while_logs_are_watched(own_portal, postgres, repo):
    portal = own_portal(database_url=postgres.create_database(migrated=True))
    repo.commit({"main.tf": SLOW_RESOURCES})
    slugs = [portal.add_stack(f"stack-{n}", repo) for n in range(APPLIES + 1)]
    *runs, waiting = [portal.plan(slug) for slug in slugs]
    visitors = [Visitor(portal, make_user(f"watcher{n}", Role.VIEWER)) for n in range(WATCHERS)]
    approver = Visitor(portal, portal.cast.approver1)
    paths = ("/", "/stacks/", f"/stacks/{slugs[0]}/", "/approvals/", f"/runs/{waiting['id']}/")
    for path in paths * 4:  # Until each of the server's processes has its templates.
        approver.get(path)
    for run in runs:
        portal.start_apply(portal.approve(run))
    logging = LogChunk.objects.filter(text__contains="created after").values("run").order_by()
    eventually(lambda: logging.distinct().count() == APPLIES, "the applies to log")
    pages = {each: each.get(f"/runs/{run['id']}/") for each, run in zip(visitors, cycle(runs))}

    until = time.monotonic() + WATCH_SECONDS
    with ThreadPoolExecutor(WATCHERS) as threads:
        watches = []
        for visitor, page in pages.items():
            watches.append(threads.submit(watch, visitor, page, until=until))
            time.sleep(1 / WATCHERS)  # People do not arrive in step.
        highs = browse(approver, paths, until=until)
    assert min(len(each.result()) for each in watches) >= 3
    assert Job.objects.filter(state=Job.State.RUNNING).count() == APPLIES

    waits = [wait for each in watches for wait in each.result()]
    print(f"\nBetween polls: median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s")
    for path, high in highs.items():
        print(f"\n{path}: 95th percentile {high:.3f} s")
    what = f"Slowest page at the 95th percentile, with {WATCHERS} people watching logs"
    report(what, max(highs.values()), at_most=0.3)
