"""The lock wait in the figures, against a lock that is really held."""

import time

from django.utils import timezone

from apps.governance.periods import Period
from apps.governance.report import stack_report
from apps.runs.models import Job
from apps.stacks.models import Stack
from apps.states.models import StateLock
from tests.support import hcl
from tests.support.portal import eventually

HELD_SECONDS = 2


def test_the_wait_for_portal_held_state_agrees_with_the_clock(portal, repo, slug):
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a"})
    portal.ship(portal.add_stack(slug, repo))
    Stack.objects.filter(slug=slug).update(lock_timeout_seconds=600)
    stack = Stack.objects.get(slug=slug)
    # As a lost apply leaves it.
    holder = stack.jobs.get(phase=Job.Phase.APPLY)
    holder.set(exit_code=1)
    StateLock.objects.update_or_create(stack=stack, defaults={"job": holder, "lock_id": "held"})

    asked = timezone.now()
    run = portal.start_plan(slug)
    job = Job.objects.filter(run=run["id"])
    eventually(job.exclude(lock_refused_at=None).exists, "the first refusal")
    refused = timezone.now()
    time.sleep(HELD_SECONDS)
    released = timezone.now()
    StateLock.objects.filter(job=holder).delete()
    portal.expect(run, "no_changes")
    ended = timezone.now()

    readings = stack_report(stack, Period.last_days(2, "UTC")).readings
    wait = readings["lock_wait_total"]
    assert (released - refused).total_seconds() <= wait.value <= (ended - asked).total_seconds()
    assert (wait.is_estimate, readings["lock_timeouts"].value) == (False, 0)
    assert readings["lock_wait_median"].sample == 1
    metrics = portal.viewer.ok("GET", f"/stacks/{slug}/metrics")
    assert metrics["lock_wait_seconds"] == wait.value

    # The change that was shipped first is in the figures too.
    assert readings["apply_success_rate"].value == readings["top_approver_share"].value == 1
    assert 0 < readings["approval_wait_median"].value < readings["lead_time_median"].value
