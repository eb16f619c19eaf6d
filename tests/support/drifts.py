"""Drift checks with any result, without waiting for an engine."""

from functools import partial

from apps.drift.results import check_begin, result_store
from apps.drift.services import drift_check_request
from apps.runs.checks import check_finish
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.drift_check import classify
from iacportal.tf.review.plan_review import review_plan
from tests.support.runs import claim, plan_of, planned

QUEUE = "aws_sqs_queue.jobs"
IN_CODE = {"delay": 0, "size": 1}
CLEAN = plan_of()
DELETED = plan_of(
    planned(QUEUE, "create", None, IN_CODE), resource_drift=[planned(QUEUE, "delete", IN_CODE)]
)


def edited(**values):
    now = IN_CODE | values
    drift = [planned(QUEUE, "update", IN_CODE, now)]
    return plan_of(planned(QUEUE, "update", now, IN_CODE), resource_drift=drift)


def checking(cast, stack):
    job = claim(drift_check_request(actor=cast.requester.actor, stack=stack))
    check_begin(job.run)
    return job


def checked(cast, stack, plan_json):
    job, plan = checking(cast, stack), parse_plan(plan_json)
    found = {"verdict": classify(plan, Scrubber()), "review": review_plan(plan)}
    check_finish(job, partial(result_store, **found))
    return job.run
