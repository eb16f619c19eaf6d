"""Times in which only an emergency may change a stack."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Role
from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid, validate
from apps.core.schedule import Schedule
from apps.policies.models import Freeze, FreezeWindow
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access

MAX_RECURRING_HOURS = 31 * 24


def active_freezes() -> QuerySet[Freeze]:
    """Those in force, and those yet to come."""
    over = Q(ends_at__lte=timezone.now())
    return Freeze.objects.filter(lifted_at=None).exclude(over)


def freezes_visible(access: Access) -> QuerySet[Freeze]:
    stacks = access.stacks()
    environments = Q(environment__in=stacks.values("environment")) | Q(
        environment__in=access.environments(Role.VIEWER)
    )
    visible = active_freezes().filter(Q(stack__in=stacks) | environments)
    return visible.select_related("environment", "stack__environment")


def freeze_now(stack: Stack) -> FreezeWindow | None:
    """Of those in force, the one that lasts longest."""
    in_force = (window for window in windows_of(_covering(stack)) if window.has_begun)
    return max(in_force, key=lambda window: window.ends_at, default=None)


def frozen_until(stack: Stack, moment: datetime, *, horizon: datetime) -> datetime | None:
    """None if no freeze covers that moment. Freezes that adjoin count as one, up to the horizon."""
    freezes, free_at = list(_covering(stack)), moment
    while free_at <= horizon:
        windows = (freeze.window_at(free_at) for freeze in freezes)
        if not (ends := [w.ends_at for w in windows if w.starts_at <= free_at < w.ends_at]):
            break
        free_at = max(ends)
    return free_at if free_at > moment else None


def windows_of(freezes: Iterable[Freeze]) -> list[FreezeWindow]:
    """Each freeze's present or next window, soonest first."""
    now = timezone.now()
    return sorted((freeze.window_at(now) for freeze in freezes), key=lambda w: w.starts_at)


def freeze_once(
    *,
    actor: Actor,
    scope: Environment | Stack,
    reason: str,
    starts_at: datetime | None,
    ends_at: datetime,
) -> Freeze:
    Access(actor).require(Role.ADMIN, scope)
    now = timezone.now()
    if ends_at <= max(starts_at or now, now):
        raise Invalid("A freeze must end in the future, and after it starts.", field="ends_at")
    return _declare(actor, scope, reason, Freeze(starts_at=starts_at or now, ends_at=ends_at))


def freeze_recurring(
    *,
    actor: Actor,
    scope: Environment | Stack,
    reason: str,
    cron: str,
    time_zone: str,
    hours: float,
) -> Freeze:
    Access(actor).require(Role.ADMIN, scope)
    schedule = Schedule.parse(cron, time_zone)
    if not 1 / 60 <= hours <= MAX_RECURRING_HOURS:
        message = f"Each window lasts from a minute to {MAX_RECURRING_HOURS} hours."
        raise Invalid(message, field="hours")
    freeze = Freeze(cron=schedule.cron, time_zone=time_zone, length=timedelta(hours=hours))
    return _declare(actor, scope, reason, freeze)


@transaction.atomic
def freeze_lift(*, actor: Actor, freeze: Freeze) -> None:
    Access(actor).require(Role.ADMIN, freeze.scope)
    if not Freeze.objects.filter(pk=freeze.pk, lifted_at=None).update(lifted_at=timezone.now()):
        raise Conflict("That freeze has already been lifted.")
    _record(actor, "freeze.lifted", freeze)


def _covering(stack: Stack) -> QuerySet[Freeze]:
    return active_freezes() & (stack.freezes.all() | stack.environment.freezes.all())


@transaction.atomic
def _declare(actor: Actor, scope: Environment | Stack, reason: str, freeze: Freeze) -> Freeze:
    if isinstance(scope, Stack):
        freeze.stack = scope
    else:
        freeze.environment = scope
    freeze.reason, freeze.declared_by = reason.strip(), actor.name
    if not freeze.reason:
        raise Invalid("Say why, for those whom it holds up.", field="reason")
    validate(freeze)
    freeze.save()
    _record(actor, "freeze.declared", freeze)
    return freeze


def _record(actor: Actor, action: str, freeze: Freeze) -> None:
    details = {name: getattr(freeze, name) for name in ("reason", "starts_at", "ends_at")}
    if freeze.length:
        details |= {"schedule": freeze.schedule.in_words, "hours": freeze.hours}
    stack = freeze.stack.slug if freeze.stack else ""
    event_record(actor=actor, action=action, subject=str(freeze), stack=stack, details=details)
