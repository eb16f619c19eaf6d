"""What people do about drift: set schedules, ask for a check, and triage incidents."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Role, User
from apps.audit.services import changes_between, event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid, validate
from apps.core.schedule import Schedule
from apps.drift.incidents import incident_close, incident_record
from apps.drift.models import CheckSchedule, IgnoreRule, Incident, Note, Triage
from apps.drift.schedule import stack_rebook
from apps.drift.selectors import ignorable_attributes, own_schedule
from apps.runs.checks import check_request
from apps.runs.models import Run
from apps.runs.services import plan_request
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access, people_with
from apps.stacks.services.stacks import require_not_archived, stack_lock, stack_lock_as
from iacportal.tf.formats.plan import without_keys
from iacportal.tf.masking.scrubber import HIDDEN

_MAX_CRON_LENGTH = 200


def drift_check_request(*, actor: Actor, stack: Stack, reason: str = "") -> Run:
    return check_request(actor=actor, stack=stack, kind=Run.Kind.DRIFT, reason=reason)


def schedule_set(*, actor: Actor, scope: Environment | Stack, cron: str, time_zone: str) -> None:
    Access(actor).require(Role.ADMIN, scope)
    if len(cron) > _MAX_CRON_LENGTH:
        message = f"A cron expression has at most {_MAX_CRON_LENGTH} characters."
        raise Invalid(message, field="cron")
    schedule = Schedule.parse(cron, time_zone.strip())
    _schedule_replace(actor, scope, CheckSchedule(cron=schedule.cron, time_zone=schedule.time_zone))


def schedule_switch_off(*, actor: Actor, stack: Stack) -> None:
    """Whatever its environment's default is."""
    Access(actor).require(Role.ADMIN, stack)
    _schedule_replace(actor, stack, CheckSchedule())


def schedule_clear(*, actor: Actor, scope: Environment | Stack) -> None:
    """A stack goes back to its environment's default, and an environment to having none."""
    Access(actor).require(Role.ADMIN, scope)
    _schedule_replace(actor, scope, None)


@transaction.atomic
def _schedule_replace(actor: Actor, scope: Environment | Stack, new: CheckSchedule | None) -> None:
    if isinstance(scope, Stack):
        stacks = [stack_lock(scope.pk)]
    else:
        Environment.objects.select_for_update(no_key=True).get(pk=scope.pk)
        ids = scope.stacks.order_by("pk").values_list("pk", flat=True)
        stacks = [stack for stack in map(stack_lock, ids) if own_schedule(stack) is None]
    old = own_schedule(scope)
    changes = changes_between(_audited(old), _audited(new))
    if not changes:
        return
    if old:
        old.delete()
    if new:
        new.stack = scope if isinstance(scope, Stack) else None
        new.environment = scope if isinstance(scope, Environment) else None
        new.save()
    for stack in stacks:
        stack_rebook(stack)
    event_record(
        actor=actor,
        action="drift_schedule.changed",
        subject=scope.slug,
        stack=scope.slug if isinstance(scope, Stack) else "",
        details=changes,
    )


def _audited(row: CheckSchedule | None) -> dict[str, object]:
    if row is None:
        return {"cron": None, "time_zone": None}
    return {"cron": row.cron or "off", "time_zone": row.time_zone or None}


@transaction.atomic
def incident_assign(*, actor: Actor, incident: Incident, user: User | None) -> Incident:
    """None hands it back to the stack's team."""
    incident = _lock_open(actor, incident)
    if user and not people_with(Role.VIEWER, incident.stack).filter(pk=user.pk).exists():
        message = f"{user} is not a person with a role on {incident.stack}. Choose one who is."
        raise Invalid(message, field="assignee")
    before = {"owner": incident.owner_name}
    incident.assignee = user
    incident.save(update_fields=["assignee"])
    if changes := changes_between(before, {"owner": incident.owner_name}):
        incident_record(actor, "incident.assigned", incident, changes)
    return incident


@transaction.atomic
def incident_keep(*, actor: Actor, incident: Incident, note: str) -> Incident:
    """The change to make in code is `incident.evidence.keep_hcl`."""
    incident = _lock_open(actor, incident)
    _triage(actor, _note(actor, incident, Triage.KEEP, note))
    return incident


@transaction.atomic
def incident_refresh(*, actor: Actor, incident: Incident) -> Run:
    """A refresh-only plan, for approval, which records this one change in the state.

    The incident stays open until the code has the change too.
    """
    incident = _lock_open(actor, incident)
    if incident.triage != Triage.KEEP:
        raise Conflict("A refresh-only plan accepts the drift. Choose “keep it” first.")
    reason = f"Keep the drift of {incident}"
    incident.plan = run = plan_request(
        actor=actor,
        stack=incident.stack,
        mode=Run.Mode.REFRESH_ONLY,
        targets=[_target(incident.address)],
        reason=reason,
    )
    incident.save(update_fields=["plan"])
    return run


@transaction.atomic
def incident_revert(*, actor: Actor, incident: Incident, note: str) -> Run:
    """A normal plan, for approval. The incident stays open until a check finds it gone."""
    incident = _lock_open(actor, incident)
    row = _note(actor, incident, Triage.REVERT, note)
    reason = f"Revert the drift of {incident}: {row.text}"
    incident.plan = row.plan = run = plan_request(actor=actor, stack=incident.stack, reason=reason)
    _triage(actor, row, plan=run.pk)
    return run


@transaction.atomic
def incident_ignore(
    *, actor: Actor, incident: Incident, note: str, path: str, expires_at: datetime
) -> IgnoreRule:
    """Managed elsewhere. The incident closes once rules cover all that drifted."""
    incident = _lock_open(actor, incident)
    row = _note(actor, incident, Triage.MANAGED_ELSEWHERE, note)
    if incident.is_deleted:
        message = "A rule covers one attribute, and this resource is gone. Keep that or revert it."
        raise Invalid(message, field="path")
    attributes = {each.path: each for each in ignorable_attributes(incident)}
    if path not in attributes:
        message = f"Choose one attribute that drifted and has no rule: {', '.join(attributes)}."
        raise Invalid(message, field="path")
    if not timedelta() < expires_at - timezone.now() <= timedelta(days=IgnoreRule.MAX_DAYS):
        message = f"A rule must expire in the future, within {IgnoreRule.MAX_DAYS} days."
        raise Invalid(message, field="expires_at")
    rule = incident.ignore_rules.create(
        stack=incident.stack,
        address=incident.address,
        path=path,
        hcl=attributes[path].ignore_hcl,
        note=row.text,
        author_name=actor.name,
        expires_at=expires_at,
    )
    _triage(actor, row, rule=rule.pk, path=path, expires_at=expires_at)
    if len(attributes) == 1:
        incident_close(actor, incident, Incident.Resolution.IGNORED)
    return rule


@transaction.atomic
def incident_dispute(*, actor: Actor, incident: Incident, note: str) -> Incident:
    """An ownership conflict: two things manage the resource, and people must settle which."""
    incident = _lock_open(actor, incident)
    _triage(actor, _note(actor, incident, Triage.OWNERSHIP_CONFLICT, note))
    return incident


@transaction.atomic
def ignore_rule_end(*, actor: Actor, rule: IgnoreRule) -> None:
    """The next check opens an incident, if the attribute still differs."""
    stack_lock_as(actor=actor, role=Role.OPERATOR, stack=rule.stack)
    rule.refresh_from_db()
    if not rule.is_in_force:
        raise Conflict("That rule has already ended.")
    rule.ended_at = timezone.now()
    rule.save(update_fields=["ended_at"])
    incident_record(actor, "ignore_rule.ended", rule.incident, {"rule": rule.pk, "path": rule.path})


def _target(address: str) -> str:
    """An instance whose key is secret can be named only along with the others of its block."""
    return without_keys(address) if HIDDEN in address else address


def _lock_open(actor: Actor, incident: Incident) -> Incident:
    stack = stack_lock_as(actor=actor, role=Role.OPERATOR, stack=incident.stack)
    require_not_archived(stack)
    incident = Incident.objects.get(pk=incident.pk)
    incident.stack = stack
    if not incident.is_open:
        raise Conflict(f"Incident {incident.pk} is closed, so there is nothing left to decide.")
    return incident


def _note(actor: Actor, incident: Incident, triage: Triage, text: str) -> Note:
    note = Note(incident=incident, author_name=actor.name, triage=triage, text=text.strip())
    if not note.text:
        raise Invalid("Add a note: say what happened, and why this is the answer.", field="note")
    try:
        validate(note)
    except Invalid as error:
        raise Invalid(error.detail, field="note") from None
    return note


def _triage(actor: Actor, note: Note, **details: object) -> None:
    incident = note.incident
    note.save()
    incident.triage = note.triage
    incident.save(update_fields=["triage", "plan"])
    details |= {"triage": note.triage, "note": note.text}
    incident_record(actor, "incident.triaged", incident, details)
