"""A change to many small stacks as one batch, against the same engine commands by hand."""

import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import requests
from django.test import Client

from apps.rollouts.models import Batch
from apps.runs.lifecycle import WORKING
from apps.runs.models import Run
from iacportal.tools import find_engine
from tests.benchmarks.measuring import local_mirror_settings, report, seconds
from tests.support.portal import PATIENCE_SECONDS

STACKS = int(os.environ.get("IACPORTAL_TEST_STACKS", "50"))
# As many jobs as the portal's worker takes, so that its plans have the same concurrency.
AT_ONCE = 4

STACK = """
resource "random_id" "release" {
  byte_length = 4
  keepers     = { release = "%s" }
}

resource "terraform_data" "part" {
  count = 4
  input = random_id.release.hex
}
"""
PLAN = ["plan", "-json", "-input=false", "-out=plan"]
SHOW_PLAN = ["show", "-json", "plan"]
INIT, APPLY = ["init", "-input=false"], ["apply", "-json", "plan"]
# Every engine command of the portal's plan job and of its apply job, which ends by verifying.
SAME = ([INIT, ["fmt", "-check"], PLAN, SHOW_PLAN], [SHOW_PLAN, APPLY, ["show", "-json"], PLAN])
LEAST = ([INIT, PLAN], [APPLY])


class Person:
    """Counts what someone at a browser does: each form that they send, and each tick."""

    def __init__(self, portal, user):
        client = Client()
        client.force_login(user)
        self._url, self._session, self.actions = portal.url, requests.Session(), 0
        self._session.cookies.update({name: each.value for name, each in client.cookies.items()})

    def read(self, path):
        reply = self._session.get(self._url + path, timeout=PATIENCE_SECONDS)
        assert reply.ok, path
        return reply.text

    def send(self, page, path, *, ticks=0, **fields):
        self.actions += 1 + ticks
        fields["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)"', page)[1]
        reply = self._session.post(self._url + path, fields, allow_redirects=False, timeout=600)
        assert reply.status_code == 302, reply.text
        return reply.headers["Location"]


def wait_while(rows):
    # The rows, not the page: polling that hard would take a core from the workers.
    deadline = time.monotonic() + PATIENCE_SECONDS + 10 * STACKS
    while rows.exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def through_the_portal(portal):
    """Returns the operator's actions, and each approver's."""
    cast = portal.cast
    operator, *approvers = (
        Person(portal, user) for user in (cast.requester, cast.approver1, cast.approver2)
    )
    listed = operator.read("/stacks/")
    # One tick, on “All on this page”.
    slugs = re.findall(r'name="slugs" value="([^"]+)"', listed)
    path = operator.send(listed, "/batches/new/", ticks=1, slugs=slugs)
    batch = Batch.objects.first()
    plans = Run.objects.filter(batch_member__batch=batch)
    wait_while(plans.filter(status__in=WORKING))
    for approver in approvers:
        page = approver.read(path)
        ticked = re.findall(r'name="signatures" value="([^"]+)"[^>]* checked', page)
        assert len(ticked) == STACKS
        approver.send(page, path, signatures=ticked)
    operator.send(operator.read(path), f"{path}apply/", at_once=AT_ONCE)
    wait_while(Batch.objects.filter(pk=batch.pk, state=Batch.State.APPLYING))
    assert plans.filter(verification__verdict="verified").count() == STACKS
    return operator.actions, [approver.actions for approver in approvers]


def by_hand(folders, env, phases):
    """Every plan, and then every apply, as in a batch."""
    tofu = find_engine("tofu").path

    def work(commands, folder):
        for args in commands:
            subprocess.run([tofu, *args], cwd=folder, env=env, check=True, capture_output=True)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for commands in phases:
            list(pool.map(partial(work, commands), folders))


def test_a_batch_of_small_stacks(own_portal, postgres, repo, tmp_path):
    portal = own_portal(database_url=postgres.create_database(migrated=True))
    slugs = [f"small-{n:02}" for n in range(STACKS)]
    settings = local_mirror_settings(tmp_path, "registry.opentofu.org/hashicorp/random")
    env = {"TF_CLI_CONFIG_FILE": settings, "HOME": tmp_path, "CHECKPOINT_DISABLE": "1"}
    folders = [tmp_path / "by-hand" / slug for slug in slugs]

    def release(name):
        repo.commit({f"{slug}/main.tf": STACK % name for slug in slugs})
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(folder / ".terraform", ignore_errors=True)
            (folder / "main.tf").write_text(STACK % name)

    # The first release makes the resources on both sides, and warms the workers.
    release("first")
    for slug in slugs:
        portal.add_stack(slug, repo, path=slug)
    through_the_portal(portal)
    by_hand(folders, env, LEAST)

    release("second")
    started = time.perf_counter()
    actions, signings = through_the_portal(portal)
    took = time.perf_counter() - started
    hand = seconds(lambda: by_hand(folders, env, SAME))
    release("third")
    least = seconds(lambda: by_hand(folders, env, LEAST))

    what = f"A batch of {STACKS} stacks, {AT_ONCE} at a time"
    report(f"{what}: the operator", actions, at_most=3, unit="actions")
    report(f"{what}: each approver", max(signings), at_most=1, unit="action")
    what = f"{what}, {took:.1f} s against"
    # No target: the review, the gate and the verification need the other commands.
    print(f"\n{what} {least:.1f} s for init, plan and apply alone: {took / least:.3f} times")
    report(f"{what} {hand:.1f} s for the same commands", took / hand, at_most=1.5, unit="times")
