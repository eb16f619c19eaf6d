"""What the portal adds to the engine's own time."""

import subprocess
import tempfile
import time

from iacportal.tools import find_engine
from tests.benchmarks.measuring import report, request_to_diff, side_by_side
from tests.support import hcl
from tests.support.browser import browsing, find_chromium

TEN_RESOURCES = "".join(f'resource "terraform_data" "r{n}" {{ input = {n} }}\n' for n in range(10))


def test_request_to_diff(each_portal, repo, slug):
    repo.commit({"main.tf": TEN_RESOURCES})
    each_portal.add_stack(slug, repo)
    tofu = find_engine("tofu").path

    def by_hand():
        with tempfile.TemporaryDirectory() as folder:
            for command in (
                ["git", "clone", "--quiet", repo.url, "."],
                [tofu, "init", "-input=false"],
                [tofu, "fmt", "-check"],
                [tofu, "plan", "-json", "-out=plan"],
                [tofu, "show", "-json", "plan"],
            ):
                subprocess.run(command, cwd=folder, check=True, capture_output=True)

    for _ in range(8):  # Until each of the worker's processes is warm.
        request_to_diff(each_portal, slug)
    portal, hand = side_by_side(lambda: request_to_diff(each_portal, slug), by_hand, rounds=15)
    database = "PostgreSQL" if each_portal.database_url else "SQLite"
    what = f"Request to diff on {database}, {portal:.3f} s against {hand:.3f} s by hand; added"
    report(what, portal - hand, at_most=0.5)


def test_a_progress_line_reaches_the_browser(portal, repo, slug):
    def resource(n):
        command = f"sleep 1.{n}; date +%s.%N > /cloud/{slug}.{n}"
        return hcl.shell_resource(f"r{n}", command, after=f"r{n - 1}" if n else None)

    repo.commit({"main.tf": "".join(map(resource, range(10)))})
    run = portal.approve(portal.plan(portal.add_stack(slug, repo)))
    delays = []
    with browsing(find_chromium(), portal.url) as browser:
        page = browser.sign_in("viewer")
        portal.start_apply(run)
        page.goto(f"/runs/{run['id']}/")
        for n in range(10):
            line = f"terraform_data.r{n}: created after"
            page.wait_for_function("line => document.body.textContent.includes(line)", arg=line)
            delays.append(time.time() - float((portal.cloud / f"{slug}.{n}").read_text()))
    report("Slowest of 10 progress lines to reach the browser", max(delays), at_most=1)
