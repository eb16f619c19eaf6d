from datetime import datetime
from typing import Any, Literal

import msgspec
from django.db.models import QuerySet
from ninja import Field, Query, Schema, Status
from pydantic import AwareDatetime

from apps.accounts.models import Role
from apps.console.drift.incidents import incident_to_change, owner_named
from apps.console.drift.schedules import Timetable, environment_named, timetable_of
from apps.console.drift.search import incidents_matching
from apps.console.drift.triage import triage_as
from apps.console.runs.api.schemas import RunOut
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import CountedPageOut, CountedPaging
from apps.console.shared.api.schemas import Body, Router
from apps.drift import selectors, services
from apps.drift.models import IgnoreRule, Incident, Triage
from apps.runs.models import Run

router = Router()


class IncidentsQuery(CountedPaging, Body):
    state: Literal["open", "closed"] = "open"
    stack: str = ""
    environment: str = ""
    team: str = ""
    owner: str = Field("", description="The username that it is assigned to")
    mine: bool = Field(False, description="Assigned to you, or unassigned and of a team of yours")
    triage: Triage | Literal["none"] | None = None


class ListedIncidentOut(Schema):
    id: int
    stack: str = Field(alias="stack.slug")
    environment: str = Field(alias="stack.environment.slug")
    address: str
    deleted: bool = Field(alias="is_deleted")
    first_seen_at: datetime
    last_seen_at: datetime
    times_seen: int
    closed_at: datetime | None
    resolution: Incident.Resolution | None
    owner: str | None = Field(None, alias="assignee.username", description="If null, the team is")
    team: str | None = Field(None, alias="stack.owner_team.name")
    triage: Triage | None
    plan: int | None = Field(alias="plan_id", description="The latest run made in answer to it")

    @staticmethod
    def resolve_resolution(incident: Incident) -> str | None:
        return incident.resolution or None

    @staticmethod
    def resolve_triage(incident: Incident) -> str | None:
        return incident.triage or None


class IncidentsOut(CountedPageOut):
    incidents: list[ListedIncidentOut]


class IncidentNoteOut(Schema):
    user: str = Field(alias="author_name")
    triage: Triage
    text: str
    plan: int | None = Field(alias="plan_id")
    created_at: datetime


class IgnoreRuleOut(Schema):
    id: int
    incident: int = Field(alias="incident_id")
    address: str
    path: str
    hcl: str = Field(description="The `ignore_changes` line that makes the rule needless")
    note: str
    user: str = Field(alias="author_name")
    expires_at: datetime
    in_force: bool = Field(alias="is_in_force")


class IncidentOut(ListedIncidentOut):
    change: dict[str, Any] = Field(description="The masked diff, from the state to what is there")
    attributes: list[str]
    keep_hcl: str = Field(alias="evidence.keep_hcl", description="The edit that keeps the change")
    notes: list[IncidentNoteOut]
    ignore_rules: list[IgnoreRuleOut]

    @staticmethod
    def resolve_change(incident: Incident) -> object:
        return msgspec.to_builtins(incident.evidence.change)

    @staticmethod
    def resolve_attributes(incident: Incident) -> list[str]:
        return [each.path for each in incident.evidence.attributes]


class TriageIn(Body):
    triage: Triage
    note: str
    path: str = Field("", description="For `managed_elsewhere`: one of the incident's attributes")
    expires_at: AwareDatetime | None = Field(None, description="For `managed_elsewhere`")


class OwnerIn(Body):
    owner: str | None = Field(description="A username, or null for the stack's team")


class DriftScheduleIn(Body):
    cron: str = ""
    time_zone: str = "UTC"
    enabled: bool = Field(True, description="If false, checks run only on demand")


class DriftScheduleOut(Schema):
    cron: str | None = Field(None, alias="schedule.cron")
    time_zone: str | None = Field(None, alias="schedule.time_zone")
    in_words: str | None = Field(None, alias="schedule.in_words")
    inherited: bool = Field(alias="is_inherited", description="From the stack's environment")
    next_times: list[datetime]


@router.get("/incidents", response=IncidentsOut)
def list_incidents(request: ApiRequest, query: Query[IncidentsQuery]) -> dict[str, object]:
    """Open ones come oldest first, and closed ones most recently closed first."""
    found = incidents_matching(request.auth, **query.filters())
    return {"incidents": found[query.window()], **query.paging(found.count())}


@router.get("/incidents/{incident_id}", response=IncidentOut)
def get_incident(request: ApiRequest, incident_id: int) -> Incident:
    return selectors.incident_get(request.auth, incident_id)


@router.post("/incidents/{incident_id}/triage", response=IncidentOut)
def triage_incident(request: ApiRequest, incident_id: int, body: TriageIn) -> Incident:
    """`revert` starts a plan, which the reply's `plan` names."""
    incident = incident_to_change(request.auth, incident_id)
    triage_as(actor=request.auth.actor, incident=incident, **body.model_dump())
    return selectors.incident_get(request.auth, incident_id)


@router.put("/incidents/{incident_id}/owner", response=IncidentOut)
def assign_incident(request: ApiRequest, incident_id: int, body: OwnerIn) -> Incident:
    incident = incident_to_change(request.auth, incident_id)
    user = owner_named(incident, body.owner)
    return services.incident_assign(actor=request.auth.actor, incident=incident, user=user)


@router.post("/incidents/{incident_id}/refresh", response={201: RunOut})
def plan_refresh(request: ApiRequest, incident_id: int) -> Status[Run]:
    """A refresh-only plan of its resource, for an incident that was triaged as `keep`."""
    incident = selectors.incident_get(request.auth, incident_id)
    return Status(201, services.incident_refresh(actor=request.auth.actor, incident=incident))


@router.get("/stacks/{slug}/ignore-rules", response=list[IgnoreRuleOut])
def list_ignore_rules(request: ApiRequest, slug: str) -> QuerySet[IgnoreRule]:
    """Those in force."""
    return selectors.rules_in_force(request.auth.stack(slug))


@router.delete("/ignore-rules/{ignore_rule_id}", response={204: None})
def end_ignore_rule(request: ApiRequest, ignore_rule_id: int) -> Status[None]:
    rule = selectors.ignore_rule_get(request.auth, ignore_rule_id)
    services.ignore_rule_end(actor=request.auth.actor, rule=rule)
    return Status(204, None)


@router.get("/stacks/{slug}/drift-schedule", response=DriftScheduleOut)
def get_stack_schedule(request: ApiRequest, slug: str) -> Timetable:
    return timetable_of(request.auth.stack(slug))


@router.put("/stacks/{slug}/drift-schedule", response=DriftScheduleOut)
def set_stack_schedule(request: ApiRequest, slug: str, body: DriftScheduleIn) -> Timetable:
    actor, stack = request.auth.actor, request.auth.stack(slug)
    if body.enabled:
        services.schedule_set(actor=actor, scope=stack, cron=body.cron, time_zone=body.time_zone)
    else:
        services.schedule_switch_off(actor=actor, stack=stack)
    return timetable_of(stack)


@router.delete("/stacks/{slug}/drift-schedule", response=DriftScheduleOut)
def clear_stack_schedule(request: ApiRequest, slug: str) -> Timetable:
    """The stack goes back to its environment's default."""
    stack = request.auth.stack(slug)
    services.schedule_clear(actor=request.auth.actor, scope=stack)
    return timetable_of(stack)


@router.get("/environments/{slug:environment_slug}/drift-schedule", response=DriftScheduleOut)
def get_default_schedule(request: ApiRequest, environment_slug: str) -> Timetable:
    return timetable_of(environment_named(request.auth, environment_slug, Role.VIEWER))


@router.put("/environments/{slug:environment_slug}/drift-schedule", response=DriftScheduleOut)
def set_default_schedule(
    request: ApiRequest, environment_slug: str, body: DriftScheduleIn
) -> Timetable:
    actor, scope = request.auth.actor, environment_named(request.auth, environment_slug, Role.ADMIN)
    if body.enabled:
        services.schedule_set(actor=actor, scope=scope, cron=body.cron, time_zone=body.time_zone)
    else:
        services.schedule_clear(actor=actor, scope=scope)
    return timetable_of(scope)
