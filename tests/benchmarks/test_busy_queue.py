"""A person's plan, behind a thousand of the portal's own checks."""

from django.db import transaction
from django.utils import timezone

from apps.core.actor import PORTAL
from apps.runs.checks import check_request
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from tests.benchmarks.measuring import report
from tests.support import hcl
from tests.support.portal import eventually

QUEUED = 1000
# The workers get through some while the plans are timed.
SPARE = 200


def queue_checks_on_copies_of(stack):
    shared = {"environment": stack.environment, "repository": stack.repository}
    copies = (Stack(slug=f"copy-{n}", branch=stack.branch, **shared) for n in range(QUEUED + SPARE))
    with transaction.atomic():
        for copy in Stack.objects.bulk_create(copies):
            check_request(actor=PORTAL, stack=copy, kind=Run.Kind.DRIFT, reason="Scheduled check")


def test_a_plan_starts_while_checks_are_queued(own_portal, postgres, repo):
    portal = own_portal(database_url=postgres.create_database(migrated=True))
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "hello"})
    queue_checks_on_copies_of(Stack.objects.get(slug=portal.add_stack("original", repo)))
    checks = Job.objects.filter(is_background=True).order_by("-pk")
    queued, running = (checks.filter(state=state) for state in Job.ACTIVE_STATES)
    finished = Run.objects.filter(kind=Run.Kind.DRIFT, status=Status.FINISHED)
    eventually(lambda: finished.count() >= 8, "the workers to be warm")

    def wait_of_a_plan(checks_to_pass):
        slug = eventually(checks_to_pass.values_list("stack__slug", flat=True).first)
        asked_at = timezone.now()
        run = portal.plan(slug)
        return (Job.objects.get(run=run["id"]).claimed_at - asked_at).total_seconds()

    finished_before = finished.count()
    behind_queued, behind_running = (
        max(wait_of_a_plan(each) for _ in range(6)) for each in (queued, running)
    )
    assert queued.count() >= QUEUED
    assert finished.count() > finished_before
    what = f"Slowest of 6 plans to start, with {QUEUED:,} checks queued"
    report(f"{what}, one of them on its stack", behind_queued, at_most=1)
    report(f"{what} and one running on its stack", behind_running, at_most=1)
