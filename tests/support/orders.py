"""Applies that are ordered for later, without a scheduler."""

from datetime import timedelta

from django.utils import timezone

from apps.approvals.ordering import apply_order
from apps.approvals.services import run_approve
from apps.core.actor import SERVER_SHELL
from apps.pipelines.scheduler.applies import orders_carry_out
from apps.policies.freezes import freeze_once
from apps.runs.models import Run
from apps.stacks.services.environments import environment_save


def in_hours(hours):
    return timezone.now() + timedelta(hours=hours)


def set_applying(environment, is_on=True):
    environment_save(
        actor=SERVER_SHELL,
        environment=environment,
        slug=environment.slug,
        apply_when_approved=is_on,
    )


def freeze(scope, ends_at, starts_at=None):
    return freeze_once(
        actor=SERVER_SHELL, scope=scope, reason="Year end", starts_at=starts_at, ends_at=ends_at
    )


def approve(run, *approvers):
    for approver in approvers:
        run_approve(actor=approver.actor, run=run, digest=run.digest)


def order(user, run, **terms):
    return apply_order(actor=user.actor, run=run, digest=run.digest, **terms)


def looked_at(run):
    """The run, after the scheduler has looked twice."""
    orders_carry_out()
    orders_carry_out()
    return Run.objects.get(pk=run.pk)
