"""A portal whose data folder is a small file system of its own, which really fills up."""

import base64
import os
import shutil
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests

from apps.plans.models import SealedPlan
from apps.repairs import operations
from apps.states.models import RescuedState
from iacportal.tools import find_program
from tests.e2e.test_faults import worker_pid
from tests.e2e.test_host_crash import family
from tests.support import hcl
from tests.support.operations import addresses, carry_out, http_backend
from tests.support.portal import Portal, eventually

pytestmark = pytest.mark.xdist_group("full-disk")

KIB = 1024
# The provisioner prints the password, and no plan shows how large the state will be.
PASSWORD_AND_BULK = """
resource "random_password" "db" {
  length  = 24
  special = false
}
resource "terraform_data" "noted" {
  provisioner "local-exec" {
    command = "echo ${nonsensitive(random_password.db.result)} | tee /cloud/password"
  }
}
resource "terraform_data" "bulk" {
  input = format("%${length(random_password.db.id) * 250}000s", "")
}
"""
EVERYTHING = ["random_password.db"] + [
    f"terraform_data.{name}" for name in ("bulk", "first", "noted", "second")
]


def leave_free(disk, size):
    ballast = disk / "ballast"
    ballast.unlink(missing_ok=True)
    with suppress(OSError):  # The portal has used some of the room meanwhile.
        ballast.write_bytes(bytes(shutil.disk_usage(disk).free - size))


def small_disk(folder, megabytes, *first):
    size = ["--size", str(megabytes * KIB * KIB), "--tmpfs", folder]
    return [find_program("bwrap"), "--unshare-user", "--dev-bind", "/", "/", *first, *size]


def fill_in_mid_apply(portal, disk, slug):
    run = portal.start_apply(portal.approve(portal.plan(slug)))
    eventually((portal.cloud / f"{slug}.started").exists, "the apply to pause")
    leave_free(disk, 0)
    return run


def commands_under(pid):
    commands = b""
    with suppress(OSError):
        for member in family(pid):
            commands += Path(f"/proc/{member}/cmdline").read_bytes()
        return commands
    return commands_under(pid)


class Impatient(BaseHTTPRequestHandler):
    """Passes the state backend's requests on, and cuts the five minutes of retries short."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url, headers = self.server.target + self.path, dict(self.headers)
        reply = requests.request(self.command, url, data=body, headers=headers, timeout=60)
        self.send_response(403 if reply.status_code == 503 else reply.status_code)
        self.send_header("Content-Length", str(len(reply.content)))
        self.end_headers()
        self.wfile.write(reply.content)

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_LOCK = do_UNLOCK = relay


@pytest.fixture
def sqlite_portal_and_disk(tmp_path, django_db_blocker):
    with ThreadingHTTPServer(("127.0.0.1", 0), Impatient) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        relay_url = f"http://127.0.0.1:{relay.server_port}"
        portal = Portal.migrated(tmp_path / "portal", IACPORTAL_STATE_URL=relay_url)
        relay.target = portal.url
        # Its people are made outside, and then the whole data folder moves to the small disk.
        data, seed = portal.data_dir, tmp_path / "seed"
        seed.mkdir()
        copy = ["sh", "-c", f'cp -a {seed}/*.* {data} && exec "$@"', "sh"]
        portal.wrapper = [*small_disk(data, 128, "--bind", data, seed), *copy]
        with portal.in_use(django_db_blocker):
            yield portal.start(), Path(f"/proc/{portal.pid}/root{data}")
        portal.stop()
        relay.shutdown()


@pytest.fixture(scope="module")
def cramped_portal(postgres, tmp_path_factory):
    folder, url = tmp_path_factory.mktemp("cramped"), postgres.create_database(migrated=True)
    portal = Portal.migrated(folder, url, wrapper=small_disk(folder / "data", 32)).start()
    yield portal
    portal.stop()


@pytest.fixture
def portal_and_disk(cramped_portal, django_db_blocker):
    with cramped_portal.in_use(django_db_blocker) as portal:
        disk = Path(f"/proc/{portal.pid}/root{portal.data_dir}")
        yield portal, disk
    (disk / "ballast").unlink(missing_ok=True)
    # A job's folder that went later would make room in the next test.
    eventually(lambda: not list(disk.glob("work/job-of-run-*")), "the clean-up")


def test_a_full_disk_is_named_and_leaves_nothing_partial_to_approve(portal_and_disk, repo, slug):
    portal, disk = portal_and_disk
    earlier = set(disk.glob("bundles/*"))

    def assert_failed_clearly(run):
        assert run["status"] == "failed"
        assert "disk is full" in run["error"]
        assert not SealedPlan.objects.filter(run=run["id"]).exists()
        reply = portal.approver1.call("POST", f"/runs/{run['id']}/approvals", digest="0" * 64)
        assert (reply.status_code, reply.json()["code"]) == (409, "wrong_status")

    # It fills while the engine is planning.
    repo.commit(hcl.at_plan("cat /dev/zero > filler; echo {}") | {"main.tf": hcl.counted(slug)})
    assert_failed_clearly(portal.settled(portal.start_plan(portal.add_stack(slug, repo))))

    # With a little more room each time, a later write is the one that fails.
    repo.commit({"probe.sh": None, "probe.tf": None})
    for free in (0, *(int(16 * KIB * 1.3**step) for step in range(20))):
        leave_free(disk, free)
        run = portal.settled(portal.start_plan(slug))
        if run["status"] == "needs_approval":
            break
        assert_failed_clearly(run)
    assert free > 0
    assert run["summary"]["create"] == 1
    assert set(disk.glob("bundles/*")) - earlier == {disk / f"bundles/run-{run['id']}.bundle"}

    # An apply that finds no room keeps its plan, and that first plan to fit is whole.
    leave_free(disk, 0)
    assert "disk is full" in portal.apply(portal.approve(run), expect="approved")["error"]
    (disk / "ballast").unlink()
    portal.apply(run)
    assert (portal.cloud / slug).read_text() == "ran\n"


def test_a_disk_that_fills_in_mid_apply_loses_no_state(portal_and_disk, repo, slug):
    portal, disk = portal_and_disk
    repo.commit({"main.tf": hcl.paused(slug)})
    run = fill_in_mid_apply(portal, disk, portal.add_stack(slug, repo))
    (portal.cloud / f"{slug}.go").touch()

    assert portal.expect(run, "applied")["verification"] == "unverified"
    assert "No space left on device" in portal.log_of(run)
    (disk / "ballast").unlink()
    portal.plan(slug, expect="no_changes")
    assert (portal.cloud / slug).read_text() == "ran\n"


def test_an_apply_without_room_for_its_state_does_not_start(portal_and_disk, repo, slug):
    portal, disk = portal_and_disk
    large = 'resource "terraform_data" "large" { input = format("%300000s", "") }'
    repo.commit({"main.tf": hcl.counted(slug) + large})
    run = portal.approve(portal.plan(portal.add_stack(slug, repo)))
    leave_free(disk, 2400 * KIB)

    refused = portal.apply(run, expect="approved")
    assert "so that its state cannot be lost" in refused["error"]
    assert refused["diagnosis"]["cause"] == "disk_full"
    assert not (portal.cloud / slug).exists()
    (disk / "ballast").unlink()
    portal.apply(run)


@pytest.mark.parametrize(("engine", "worker"), [("tofu", "lives"), ("terraform", "dies")])
def test_a_state_that_neither_backend_nor_disk_takes_is_rescued(
    portal_and_disk, repo, slug, engine, worker
):
    portal, disk = portal_and_disk
    paused = hcl.paused(slug).replace(
        '"first" {', '"first" {\n  depends_on = [terraform_data.noted, terraform_data.bulk]'
    )
    with http_backend() as backend:
        repo.commit({"main.tf": PASSWORD_AND_BULK + paused, "backend.tf": backend.block})
        backend.refuses_writes = True
        run = fill_in_mid_apply(portal, disk, portal.add_stack(slug, repo, engine=engine))
        if worker == "dies":
            os.kill(worker_pid(run), signal.SIGKILL)
            portal.expect(run, "interrupted")
            eventually(lambda: not backend.lock, "the engine to give up")
            (disk / "ballast").unlink()
        else:
            (portal.cloud / f"{slug}.go").touch()
            assert "has rescued it" in portal.expect(run, "failed")["error"]
            (disk / "ballast").unlink()
        rescued = eventually(RescuedState.objects.filter(job__run=run["id"]).first, "the rescue")

        password = (portal.cloud / "password").read_text().strip()
        assert addresses(rescued.read()) == EVERYTHING
        assert password.encode() in rescued.read()
        assert password not in f"{portal.log_of(run)}{portal.run(run)}"
        backend.refuses_writes = False
        carry_out(portal, slug, operations.push_rescued_request)
        assert addresses(backend.state) == EVERYTHING


def test_state_survives_when_sqlite_is_on_the_full_disk(sqlite_portal_and_disk, repo, slug):
    portal, disk = sqlite_portal_and_disk
    # More than fits into SQLite's log, and more than is reserved, since no plan shows it.
    noise = base64.b64encode(os.urandom(3 * KIB * KIB)).decode()
    value = 'terraform_data.first.id == "" ? "" : file("noise")'
    large = f'resource "terraform_data" "large" {{ input = {value} }}'
    repo.commit({"main.tf": hcl.paused(slug) + large, "noise": noise})
    run = fill_in_mid_apply(portal, disk, portal.add_stack(slug, repo))
    (portal.cloud / f"{slug}.go").touch()

    errored = disk / f"work/job-of-run-{run['id']}/workspace/errored.tfstate"
    eventually(errored.exists, "the engine to give up")
    eventually(lambda: b"iacportal.tfplan" not in commands_under(portal.pid), "the engine to end")
    assert errored.stat().st_size < len(noise)
    (disk / "ballast").unlink()
    assert portal.settled(run)["diagnosis"]["cause"] == "state_write_failed"
    lock = portal.viewer.ok("GET", f"/stacks/{slug}/lock")
    body = {"reason": "The disk has room again", "lock_id": (lock["lock"] or {}).get("lock_id", "")}
    portal.apply(portal.approve(portal.requester.ok("POST", f"/stacks/{slug}/repairs", **body)))
    portal.plan(slug, expect="no_changes")
    assert (portal.cloud / slug).read_text() == "ran\n"
