"""Runs of stacks in a chain, without an engine."""

import msgspec
from django.utils import timezone

from apps.core.actor import SERVER_SHELL
from apps.plans.models import SealedPlan
from apps.promotions.record import Comparison, Record
from apps.promotions.services import record_store
from apps.runs.models import Run
from apps.stacks.services.stacks import stack_update
from apps.verification.report import Convergence, Report
from apps.verification.services import verification_record
from iacportal.tf.policy.rules import RULES
from tests.support.runs import waiting

_REPORTS = {"verified": Report(Convergence()), "failed": Report(Convergence(count=1))}


def promote(stack, first):
    return stack_update(actor=SERVER_SHELL, stack=stack, promoted_from=first.slug)


def applied(cast, stack, code, verdict="verified", **fields):
    """`code` stands for the content of the shared module."""
    run = waiting(cast, stack)
    manifest = msgspec.structs.replace(run.sealed_plan.manifest, watched={"modules/app": code})
    SealedPlan.objects.filter(run=run).update(manifest_json=manifest.encode())
    run.jobs.update(apply_started_at=timezone.now(), exit_code=0)
    if verdict:
        verification_record(run=run, report=_REPORTS[verdict])
    return _ended(run, **{"status": "applied", **fields})


def unchanged(cast, stack, code, **fields):
    run = waiting(cast, stack)
    run.sealed_plan.delete()
    record_store(run=run, record=Record(watched={"modules/app": code}))
    return _ended(run, status="no_changes", **fields)


def ahead(cast, stack, code):
    run = waiting(cast, stack, findings=[RULES["not-promoted"].finding("", "modules/app/main.tf")])
    comparison = Comparison(
        first=stack.promoted_from_id, status="ahead", awaited={"modules/app": code}, level="review"
    )
    record_store(run=run, record=Record(comparison))
    return run


def _ended(run, **fields):
    Run.objects.filter(pk=run.pk).update(ended_at=timezone.now(), **fields)
    return run
