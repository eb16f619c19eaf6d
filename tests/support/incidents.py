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


def changed(address, was, now):
    """What the refresh finds, and what the plan does about it."""
    return planned(address, "update", was, now), planned(address, "update", now, was)


def deleted(address, was):
    return planned(address, "delete", before=was), planned(address, "create", after=was)


def checking(cast, stack):
    job = claim(drift_check_request(actor=cast.requester.actor, stack=stack))
    check_begin(job.run)
    return job


def checked(cast, stack, *drifts, unapplied=()):
    changes = [*(answer for _, answer in drifts), *unapplied]
    plan = parse_plan(plan_of(*changes, resource_drift=[found for found, _ in drifts]))
    review = review_plan(plan, fingerprint_key=b"made-up key")
    job = checking(cast, stack)
    check_finish(job, partial(result_store, verdict=classify(plan, Scrubber()), review=review))
    return job.run
