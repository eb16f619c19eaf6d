from datetime import date, datetime
from typing import Any

from django.http import HttpResponse
from ninja import Field, Query, Schema

from apps.audit import signing
from apps.console.audit import search
from apps.console.audit.views import checkpoint_response
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Body, Router
from apps.core.errors import Invalid
from iacportal import signed

router = Router()


class EventsQuery(Body):
    person: str = Field("", description="The username, now or at the time, in any case")
    stack: str = ""
    action: str = Field("", description="`gate.refused`, a family such as `gate`, or `refusals`")
    run: int | None = Field(None, ge=1, le=search.MAX_NUMBER)
    since: date | None = Field(None, ge=search.EARLIEST, le=search.LATEST)
    until: date | None = Field(None, ge=search.EARLIEST, le=search.LATEST, description="Inclusive")
    before: int | None = Field(None, ge=1, le=search.MAX_NUMBER, description="A `next_before`")
    per_page: int = Field(50, ge=1, le=500)


class AuditEventOut(Schema):
    sequence: int = Field(alias="event.sequence")
    time: datetime = Field(alias="event.time")
    actor: str = Field(alias="event.actor_name")
    actor_kind: str = Field(alias="event.actor_kind")
    action: str = Field(alias="event.action")
    subject: str = Field(alias="event.subject")
    stack: str = Field(alias="event.stack", description="Empty for an event of no stack")
    run: int | None = Field(alias="event.run_id")
    summary: str
    details: dict[str, Any]


class AuditEventsOut(Schema):
    events: list[AuditEventOut] = Field(alias="entries")
    next_before: int | None = Field(description="Send it as `before` for the next, older page")


class SigningKeyOut(Schema):
    key_id: str
    pem: str


@router.get("/audit", response=AuditEventsOut)
def list_events(request: ApiRequest, query: Query[EventsQuery]) -> search.Page:
    """Newest first. Days are those of the portal's time zone."""
    if query.since and query.until and query.until < query.since:
        raise Invalid("This is before `since`. Swap the two.", field="until")
    found = search.Search(request.auth, **query.model_dump(exclude={"before", "per_page"}))
    return found.page(before=query.before, size=query.per_page)


@router.get("/audit/checkpoint", response=dict[str, Any])
def get_checkpoint(request: ApiRequest) -> HttpResponse:
    """A signed document, for `iacportal audit verify --checkpoint`."""
    search.require_whole_log(request.auth)
    return checkpoint_response()


@router.get("/signing-key", response=SigningKeyOut)
def get_signing_key(request: ApiRequest) -> dict[str, str]:
    """The public key that checks checkpoints and change receipts."""
    key = signing.public_key()
    return {"key_id": signed.key_id(key), "pem": signed.public_key_pem(key)}
