"""A large state and a large log work, in memory that grows no faster than they do."""

import re
from pathlib import Path

import pytest
import requests

from apps.states.models import StateVersion
from iacportal.tf.masking.scrubber import HIDDEN
from tests.benchmarks.measuring import report
from tests.support.runs import as_user

MB = 2**20
# Less than this is lost in what a process gains just by serving.
NOISE_MB = 20
# For allocators, which take memory in steps.
TOLERANCE = 1.25
SECRET = "made-up-7c1d9e42b6"

# A page is 52 kB. Each of the ten documents is in the state twice: as input and as output.
LARGE_RESOURCES = """
locals { page = join("\\n", [for line in range(410) : sha512(line)]) }
resource "terraform_data" "document" {
  count = 10
  input = join("\\n", [for n in range(%(megabytes)d) : "${count.index}.${n} ${local.page}"])
}
resource "terraform_data" "release" { input = "%(release)s" }
"""
# The engine takes a second to pass on a megabyte of a provisioner's output. So nine tenths of
# each line of the log are the address that it begins with.
LOUD_RESOURCE = """
resource "terraform_data" "loud" {
  for_each = toset([join(" ", [for n in range(7) : sha512(n)])])
  provisioner "local-exec" {
    command = "head -c %(random_bytes)d /dev/urandom | base64 -w 100; echo the end: $PASSWORD"
  }
}
"""


def children(pid):
    listed = Path(f"/proc/{pid}/task/{pid}/children").read_text()
    return [int(child) for child in listed.split()]


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


class Peaks:
    """How far the hungriest process of each kind has grown since the start. Not the engine's."""

    def __init__(self, portal):
        self._at_start = {
            kind: {pid: peak_mb(pid) for pid in children(parent)}
            for kind, program in (("web", "gunicorn"), ("worker", "celery"))
            for parent in children(portal.process.pid)
            if f"-m\0{program}\0" in Path(f"/proc/{parent}/cmdline").read_text()
        }

    def growth(self):
        return {
            kind: max(peak_mb(pid) - at_start for pid, at_start in processes.items())
            for kind, processes in self._at_start.items()
        }


def report_growth(what, portal, use, *, small, large):
    use(1)  # Also waits for the worker to start its processes.
    peaks = Peaks(portal)
    use(small)
    at_small = peaks.growth()
    use(large)
    at_large = peaks.growth()
    for kind in ("web", "worker"):
        grown = f"{at_small[kind]:.0f} MB for {small} MB, {at_large[kind]:.0f} MB for {large} MB"
        ratio = at_large[kind] / max(at_small[kind], NOISE_MB)
        limit = TOLERANCE * large / small
        report(f"{what}: a {kind} process grows by {grown}", ratio, at_most=limit, unit="times")


@pytest.fixture
def fresh_portal(own_portal, postgres, monkeypatch):
    """With the lease that installations have, and no peak from an earlier benchmark."""
    monkeypatch.setattr("tests.support.portal.PATIENCE_SECONDS", 400)
    return own_portal(
        database_url=postgres.create_database(migrated=True), IACPORTAL_LEASE_SECONDS="20"
    )


def test_a_large_state(fresh_portal, repo):
    portal = fresh_portal

    def use(megabytes):
        repo.commit({"main.tf": LARGE_RESOURCES % {"megabytes": megabytes, "release": "one"}})
        slug = portal.add_stack(f"state-{megabytes}", repo)
        applied = portal.ship(slug)
        assert StateVersion.objects.filter(stack__slug=slug).first().size >= megabytes * MB
        repo.commit({"main.tf": LARGE_RESOURCES % {"megabytes": megabytes, "release": "two"}})
        planned = portal.plan(slug)
        assert len(portal.changes_of(planned)["changes"]) == 1
        for path in (f"/runs/{applied['id']}/", f"/stacks/{slug}/resources/"):
            assert "terraform_data.document" in portal.page(path)
        for path in (f"/runs/{planned['id']}/", f"/stacks/{slug}/", f"/stacks/{slug}/state/"):
            assert slug in portal.page(path)
        assert portal.viewer.ok("GET", f"/stacks/{slug}/state/versions")

    report_growth("State", portal, use, small=38, large=190)


def test_a_large_log(fresh_portal, repo):
    portal = fresh_portal
    cookies = {name: each.value for name, each in as_user(portal.cast.viewer).cookies.items()}

    def use(megabytes):
        repo.commit({"main.tf": LOUD_RESOURCE % {"random_bytes": megabytes * MB // 10 * 3 // 4}})
        slug = portal.add_stack(f"log-{megabytes}", repo)
        portal.set_variable(slug, "PASSWORD", SECRET, kind="env", secret=True)
        run = portal.ship(slug)
        page = portal.page(f"/runs/{run['id']}/")
        log = portal.log_of(run)
        download = requests.get(f"{portal.url}/runs/{run['id']}/log/", cookies=cookies, timeout=60)
        assert len(page) < MB <= megabytes * MB <= len(log)
        assert download.content == log.encode()
        for text in (page, log):
            assert f"the end: {HIDDEN}" in text
            assert SECRET not in text

    report_growth("Log", portal, use, small=20, large=100)
