"""Reading pages as people do, and runs in any state without waiting for an engine."""

import html
import json
import re
from collections import Counter

from django.test import Client
from django.utils import timezone
from django.utils.html import strip_tags

from apps.approvals.fingerprints import fingerprints_of
from apps.approvals.quorum import demands_record
from apps.approvals.services import apply_request, run_approve
from apps.approvals.starting import apply_start
from apps.core.actor import WORKER
from apps.plans.bundles import Bundle
from apps.plans.manifest import Backend, Manifest, StateRevision
from apps.plans.services import plan_seal, review_store
from apps.policies.policy import policy_of
from apps.runs.jobs import job_claim, job_end
from apps.runs.lifecycle import Status
from apps.runs.models import Job
from apps.runs.services import plan_request
from apps.runs.transitions import run_transition
from apps.stacks.effective import effective_variables, rotating_names
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.changes import Change
from iacportal.tf.review.diff import diff_attributes
from iacportal.tf.review.plan_review import Review, Summary, review_plan

MARKUP = '<img src=x onerror="alert(1)">{{ 7|add:7 }}<c-icon name="x" />'


def as_user(user):
    client = Client()
    client.force_login(user)
    return client


def words(response, status=200):
    assert response.status_code == status
    spaced = re.sub(r"</d[td]>", " ", response.text)
    return " ".join(html.unescape(strip_tags(spaced)).split())


def read(user, path):
    return words(as_user(user).get(path))


def poll_address(response):
    return html.unescape(re.search(r'id="poller" hx-get="([^"]+)"', response.text)[1])


def change(address, action="create", before=None, after=None, paths=()):
    return Change(address, action, rows=diff_attributes(before, after, Scrubber(), paths))


def planned(address, actions, before=None, after=None, **marks):
    """An entry of a plan's `resource_changes`."""
    *module, kind, name = address.split(".")
    return {
        "address": address,
        "module_address": ".".join(module),
        "type": kind,
        "name": name.partition("[")[0],
        "change": {"actions": actions.split(), "before": before, "after": after, **marks},
    }


def plan_of(*entries, **more):
    return json.dumps({"format_version": "1.2", "resource_changes": entries, **more}).encode()


def releases(count):
    before, after = ({"tags": {"Release": release}} for release in ("r1", "r2"))
    return [planned(f"aws_sqs_queue.jobs[{n}]", "update", before, after) for n in range(count)]


def claim(run, sandboxed=True):
    return job_claim(job_id=run.jobs.last().pk, worker="test", sandboxed=sandboxed)


def planning(cast, stack, **options):
    return claim(plan_request(actor=cast.requester.actor, stack=stack, **options))


def finish_plan(job, changes=None, *, findings=(), drift=(), outputs=(), commits=()):
    changes = changes or [change("terraform_data.one", after={"input": "hello"})]
    summary = Summary(**Counter(each.action for each in changes))
    review = Review(summary, changes, list(drift), list(outputs), list(findings))
    return finish_review(job, review, commits)


def finish_review(job, review, commits=()):
    run, stack = job.run, job.stack
    run.commit, run.state_address = "c0ffee12" * 5, f"portal://{stack.slug}"
    run.save()
    review_store(run=run, review=review)
    job_end(job, Job.State.SUCCEEDED)
    if run.ref:
        run_transition(actor=WORKER, run=run, to=Status.FINISHED)
        return run
    manifest = Manifest(
        run=run.pk,
        stack=stack.slug,
        planned_at=timezone.now(),
        commit=run.commit,
        path=stack.path,
        engine="tofu",
        engine_version="1.11.5",
        flags=[],
        backend=Backend(in_portal=True, type="http", address=run.state_address, locks=True),
        state=StateRevision(),
        fingerprints=fingerprints_of(stack, effective_variables(stack).in_force, policy_of(stack)),
        watched={},
        watch_roots=[],
        ephemeral_variables=[],
        rotating_variables=rotating_names(effective_variables(stack).in_force),
        bundle_sha256="",
    )
    bundle = Bundle(name="", wrapped_key="", sha256="")
    plan_seal(run=run, manifest=manifest, bundle=bundle, commits=commits)
    demands_record(run, policy_of(stack))
    run_transition(actor=WORKER, run=run, to=Status.NEEDS_APPROVAL)
    return run


def waiting(cast, stack, changes=None, **review):
    return finish_plan(planning(cast, stack), changes, **review)


def reviewed(cast, stack, plan_json, **options):
    review = review_plan(parse_plan(plan_json), fingerprint_key=b"made-up key")
    return finish_review(planning(cast, stack, **options), review)


def approved(cast, stack):
    run = waiting(cast, stack)
    for approver in (cast.approver1, cast.approver2):
        run = run_approve(actor=approver.actor, run=run, digest=run.digest)
    return run


def applying(cast, stack):
    run = approved(cast, stack)
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    assert apply_start(job)
    return Job.objects.get(pk=job.pk)


def fail(job, error="It broke."):
    job_end(job, Job.State.FAILED)
    run_transition(actor=WORKER, run=job.run, to=Status.FAILED, note=error)
    return job.run
