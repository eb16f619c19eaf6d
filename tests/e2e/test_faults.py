"""Workers die, messages repeat or vanish, and backends refuse. State survives."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from celery import Celery
from django.utils import timezone

from apps.repairs.services import repair_needed
from apps.runs.models import Job
from apps.runs.queue import JOB_TASK
from apps.runs.services import plan_request
from apps.stacks.models import Stack
from apps.states.locks import lock_of
from apps.states.models import RescuedState
from apps.states.versions import held_version
from iacportal.tf.formats.state import parse_state
from tests.support import hcl
from tests.support.portal import eventually


def in_state(slug):
    version = held_version(Stack.objects.get(slug=slug))
    return {each.name: each.status for each in parse_state(version.read()).instances()}


def start_paused(portal, repo, slug, **settings):
    repo.commit({"main.tf": hcl.paused(slug)})
    run = portal.approve(portal.plan(portal.add_stack(slug, repo, **settings)))
    portal.start_apply(run)
    eventually((portal.cloud / f"{slug}.started").exists, "the second resource")
    return run


def processes_mentioning(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if text.encode() in path.read_bytes():
                found.append(path)
    return found


def worker_pid(run):
    return int(Job.objects.filter(run=run["id"]).last().worker.rpartition(":")[2])


def repair(portal, slug):
    body = {"reason": "Checked the provider"}
    if lock := lock_of(Stack.objects.get(slug=slug)):
        assert portal.requester.call("POST", f"/stacks/{slug}/repairs", **body).status_code == 422
        body["lock_id"] = lock.lock_id
    run = portal.requester.ok("POST", f"/stacks/{slug}/repairs", **body)
    early = portal.requester.call("POST", f"/runs/{run['id']}/apply", digest=run["digest"])
    assert early.status_code == 409
    return portal.apply(portal.approve(run))


def test_an_apply_that_is_delivered_many_times_runs_once(each_portal, repo, slug):
    portal = each_portal
    repo.commit({"main.tf": hcl.counted(slug)})
    run = portal.approve(portal.plan(portal.add_stack(slug, repo)))
    with Celery(broker=portal.broker_url, set_as_current=False) as broker:
        portal.start_apply(run)
        job = Job.objects.get(run=run["id"], phase="apply")
        for _ in range(4):
            broker.send_task(JOB_TASK, args=(job.pk,), queue="jobs")
        portal.expect(run, "applied")
        broker.send_task(JOB_TASK, args=(job.pk,), queue="jobs")

    portal.plan(slug, expect="no_changes")
    assert (portal.cloud / slug).read_text() == "ran\n"


def test_a_lost_message_is_sent_again_and_can_be_canceled_meanwhile(portal, repo, slug):
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a"})
    stack = Stack.objects.get(slug=portal.add_stack(slug, repo))
    # This process has no broker, so these two are saved and never sent.
    canceled, kept = (
        {"id": plan_request(actor=portal.cast.requester.actor, stack=stack).pk} for _ in range(2)
    )

    assert portal.run(kept)["status"] == "queued"
    assert portal.requester.ok("POST", f"/runs/{canceled['id']}/cancel")["status"] == "canceled"
    portal.expect(kept, "needs_approval")
    assert Job.objects.get(run=canceled["id"]).claimed_at is None


def test_a_cancel_keeps_finished_resources_and_frees_the_lock(portal, repo, slug):
    run = start_paused(portal, repo, slug, engine="terraform")
    eventually(lambda: "terraform_data.second: creating" in portal.log_of(run), "the live log")
    assert portal.requester.call("POST", f"/runs/{run['id']}/kill").status_code == 409
    portal.requester.ok("POST", f"/runs/{run['id']}/cancel")

    portal.expect(run, "canceled")
    assert in_state(slug) == {"first": "", "second": "tainted"}
    assert portal.plan(slug)["summary"]["replace"] == 1
    metrics = portal.viewer.ok("GET", f"/stacks/{slug}/metrics")
    assert (metrics["lock_wait_seconds"], metrics["apply_success_rate"]) == (0, None)


@pytest.mark.parametrize("stop", ["cancel", "time limit"])
def test_a_plan_can_be_stopped(portal, repo, slug, stop):
    repo.commit(hcl.at_plan(f"touch /cloud/{slug}; sleep 600"))
    portal.add_stack(slug, repo)
    if stop == "cancel":
        run = portal.start_plan(slug)
        eventually((portal.cloud / slug).exists)
        portal.requester.ok("POST", f"/runs/{run['id']}/cancel")
        portal.expect(run, "canceled")
    else:
        Stack.objects.filter(slug=slug).update(plan_timeout_seconds=2)
        assert "time limit of 2 s" in portal.plan(slug, expect="failed")["error"]
    assert lock_of(Stack.objects.get(slug=slug)) is None


def test_an_applys_own_time_limit_interrupts_it_gracefully(portal, repo, slug):
    repo.commit({"main.tf": hcl.paused(slug)})
    run = portal.approve(portal.plan(portal.add_stack(slug, repo)))
    Stack.objects.filter(slug=slug).update(apply_timeout_seconds=2)

    assert "time limit of 2 s" in portal.apply(run, expect="failed")["error"]
    assert repair_needed(Stack.objects.get(slug=slug)) is None


def test_a_killed_worker_loses_no_state_and_nothing_runs_again(each_portal, repo, slug):
    portal = each_portal
    run = start_paused(portal, repo, slug)
    os.kill(worker_pid(run), signal.SIGKILL)

    assert "plan again" in portal.expect(run, "interrupted")["error"]
    eventually(lambda: not list((portal.data_dir / "work").glob(f"*-{run['id']}")), "the clean-up")
    assert Job.objects.get(run=run["id"], phase="apply").exit_code == 1
    assert in_state(slug) == {"first": "", "second": "tainted"}
    assert not processes_mentioning(f"{slug}.go")
    (portal.cloud / f"{slug}.go").touch()
    portal.ship(slug)
    assert (portal.cloud / slug).read_text() == "ran\n"


def test_a_worker_that_falls_silent_is_swept_but_its_apply_goes_on(portal, repo, slug):
    run = start_paused(portal, repo, slug)
    worker = worker_pid(run)
    os.kill(worker, signal.SIGSTOP)
    try:
        portal.expect(run, "interrupted")
        (portal.cloud / f"{slug}.go").touch()
        eventually(lambda: lock_of(Stack.objects.get(slug=slug)) is None, "the engine to end")
        assert in_state(slug) == {"first": "", "second": ""}
    finally:
        os.kill(worker, signal.SIGCONT)
    eventually(lambda: portal.run(run)["status"] == "applied", "the late result")


def test_a_dead_jobs_lock_is_waited_for_and_released_only_with_approval(portal, repo, slug):
    run = start_paused(portal, repo, slug)
    # As when its host is lost: the engine goes with no chance to save or unlock.
    Job.objects.filter(run=run["id"], phase="apply").update(kill_requested_at=timezone.now())
    portal.expect(run, "failed")
    stack = Stack.objects.get(slug=slug)
    assert lock_of(stack).holder_is_dead

    Stack.objects.filter(slug=slug).update(lock_timeout_seconds=2)
    assert "state lock" in portal.plan(slug, expect="failed")["error"]
    metrics = portal.viewer.ok("GET", f"/stacks/{slug}/metrics")
    assert metrics["lock_wait_seconds"] >= 1
    assert (metrics["lock_timeouts"], metrics["lock_wait_is_estimate"]) == (1, False)

    repair(portal, slug)
    assert lock_of(stack) is None
    (portal.cloud / f"{slug}.go").touch()
    portal.ship(slug)


def test_state_that_the_backend_refuses_is_rescued(own_portal, repo, slug):
    portal = own_portal(IACPORTAL_MAX_STATE_MB="1")
    big = 'resource "terraform_data" "big" { input = format("%600000s", "x") }\n'
    repo.commit({"main.tf": big + hcl.counted(slug)})
    run = portal.ship(portal.add_stack(slug, repo, engine="terraform"), expect="failed")
    assert "rescued" in run["error"]
    assert b"terraform_data" not in bytes(RescuedState.objects.get(job__run=run["id"]).sealed)

    blocked = portal.approve(portal.plan(slug))
    reply = portal.requester.call("POST", f"/runs/{blocked['id']}/apply", digest=blocked["digest"])
    assert (reply.status_code, reply.json()["code"]) == (409, "gate_ready")
    assert len(parse_state(portal.command("state", "rescued", str(run["id"]))).instances()) == 2

    repair(portal, slug)
    assert in_state(slug) == {"big": "", "counted": ""}
    assert portal.run(blocked)["status"] == "stale"
    portal.plan(slug, expect="no_changes")
    assert (portal.cloud / slug).read_text() == "ran\n"
