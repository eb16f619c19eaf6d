"""A host dies in mid-apply, before the engine has saved what it finished."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from apps.runs.models import Job
from tests.e2e.test_faults import repair, worker_pid
from tests.support import hcl
from tests.support.portal import eventually

FIRST = "terraform_data.first"
NAMED_AFTER_A_SECRET = """
resource "random_password" "db" {
  length  = 20
  special = false
}
resource "terraform_data" "copy" { input = random_password.db.result }
locals { copied = terraform_data.copy.output }
resource "random_pet" "name" { prefix = local.copied }
resource "terraform_data" "last" {
  provisioner "local-exec" { command = "echo ${random_pet.name.id} > /cloud/%s.name" }
}
"""


def family(pid):
    children = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        children += map(int, listed.read_text().split())
    return [pid, *(member for child in children for member in family(child))]


def crash(portal, run, slug):
    """The job's worker, supervisor and engine all end at once."""
    eventually((portal.cloud / f"{slug}.started").exists, "the second resource")
    eventually(lambda: f"{FIRST}: created" in portal.log_of(run), "the live log")
    processes = family(worker_pid(run))
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in processes:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
    eventually(lambda: not list((portal.data_dir / "work").glob(f"*-{run['id']}")), "the clean-up")
    (portal.cloud / f"{slug}.go").touch()
    return portal.expect(run, "interrupted")


def created_again(run):
    found = [each for each in run["findings"] if each["rule"] == "created-again"]
    assert all(each["level"] == "review" for each in found)
    return {each["address"]: each["snippet"] for each in found}


def test_unsaved_resources_are_listed_and_their_recreation_flagged(portal, repo, slug):
    repo.commit({"main.tf": hcl.paused(slug)})
    portal.add_stack(slug, repo, engine="terraform")
    run = crash(portal, portal.start_apply(portal.approve(portal.plan(slug))), slug)

    block = run["diagnosis"]["snippet"]
    assert block.startswith(f'import {{\n  to = {FIRST}\n  id = "')
    identifier = block.split('"')[1]
    for path in (f"/runs/{run['id']}/", f"/stacks/{slug}/"):
        assert "not saved (1)" in portal.page(path).lower()
        assert identifier in portal.page(path)
    assert identifier in portal.page(f"/runs/{repair(portal, slug)['id']}/")
    assert created_again(portal.plan(slug)) == {FIRST: block}

    repo.commit({"import.tf": block})
    assert not created_again(portal.ship(slug))
    assert (portal.cloud / slug).read_text() == "ran\n"
    assert not portal.run(run)["diagnosis"]["snippet"]
    repo.commit({"import.tf": None})
    assert not created_again(portal.plan(slug, replace=[FIRST]))


def test_an_id_that_could_hold_a_new_secret_is_never_kept(portal, repo, slug):
    paused = hcl.paused(slug).replace(
        '"first" {', '"first" {\n  depends_on = [terraform_data.last]'
    )
    repo.commit({"main.tf": NAMED_AFTER_A_SECRET % slug + paused})
    portal.add_stack(slug, repo)
    run = crash(portal, portal.start_apply(portal.approve(portal.plan(slug))), slug)
    password = (portal.cloud / f"{slug}.name").read_text().partition("-")[0]

    assert "`random_pet.name`" in run["diagnosis"]["steps"][0]
    repair(portal, slug)
    again = portal.plan(slug)
    assert created_again(again)["random_pet.name"] == ""
    assert FIRST in created_again(again)[FIRST]
    stored = Job.objects.get(run=run["id"], phase="apply").progress
    assert password not in f"{run}{again}{stored}{portal.log_of(run)}"
