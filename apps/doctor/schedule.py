"""Every stack is examined when it is added, and then daily at a time of its own."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core.actor import PORTAL
from apps.doctor.models import Appointment
from apps.runs.checks import check_request
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock

_DAY_SECONDS = 24 * 3600
# A day divided by the golden ratio: however many stacks there are, their times lie evenly.
_STRIDE_SECONDS = 53_399
_LEAST_GAP = timedelta(hours=1)
# So that a sweep stays short after an import or an outage.
_PER_SWEEP = 20


def due_examinations_request() -> None:
    if not settings.AUTOMATIC_CHECKS:
        return
    now = timezone.now()
    active = Stack.objects.filter(archived_at=None)
    for stack in active.filter(appointment=None).order_by("-pk")[:_PER_SWEEP]:
        _request(stack, now, "First health check")
    for stack in active.filter(appointment__due_at__lte=now).order_by()[:_PER_SWEEP]:
        _request(stack, now, "Daily health check")


@transaction.atomic
def _request(stack: Stack, now: datetime, reason: str) -> None:
    stack = stack_lock(stack.pk)
    # Since it was listed, it may have been archived, or seen to by a second scheduler.
    if stack.archived_at or Appointment.objects.filter(stack=stack, due_at__gt=now).exists():
        return
    check_request(actor=PORTAL, stack=stack, kind=Run.Kind.DOCTOR, reason=reason)
    Appointment.objects.update_or_create(stack=stack, defaults={"due_at": _next_time(stack, now)})


def _next_time(stack: Stack, now: datetime) -> datetime:
    earliest = now + _LEAST_GAP
    wait = (stack.pk * _STRIDE_SECONDS - earliest.timestamp()) % _DAY_SECONDS
    return earliest + timedelta(seconds=wait)
