from datetime import datetime

from ninja import Field, Schema, Status
from pydantic import AwareDatetime

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.lookups import environment_named
from apps.console.shared.api.schemas import Body, Router
from apps.core.errors import Invalid, NotFound
from apps.policies import freezes
from apps.policies.models import FreezeWindow
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access

router = Router()


class FreezeIn(Body):
    environment: str = Field("", description="Name either this or a stack")
    stack: str = ""
    reason: str
    starts_at: AwareDatetime | None = Field(None, description="Now, if left out")
    ends_at: AwareDatetime | None = Field(None, description="For a one-off freeze")
    cron: str = Field("", description="For a recurring freeze: when each window starts")
    time_zone: str = "UTC"
    hours: float = Field(0, description="How long each recurring window lasts")


class FreezeOut(Schema):
    id: int = Field(alias="freeze.pk")
    environment: str | None = Field(None, alias="freeze.environment.slug")
    stack: str | None = Field(None, alias="freeze.stack.slug")
    reason: str = Field(alias="freeze.reason")
    cron: str = Field(alias="freeze.cron")
    time_zone: str = Field(alias="freeze.time_zone")
    in_force: bool = Field(alias="has_begun")
    starts_at: datetime = Field(description="Of the present window, or else the next")
    ends_at: datetime


@router.get("/freezes", response=list[FreezeOut])
def list_freezes(request: ApiRequest) -> list[FreezeWindow]:
    """Those in force, and those yet to come."""
    return freezes.windows_of(freezes.freezes_visible(request.auth))


@router.post("/freezes", response={201: FreezeOut})
def declare_freeze(request: ApiRequest, body: FreezeIn) -> Status[FreezeWindow]:
    actor, scope = request.auth.actor, _scope(request.auth, body)
    if body.cron and not (body.starts_at or body.ends_at):
        schedule = body.model_dump(include={"reason", "cron", "time_zone", "hours"})
        freeze = freezes.freeze_recurring(actor=actor, scope=scope, **schedule)
    elif body.ends_at and not body.cron:
        window = body.model_dump(include={"reason", "starts_at", "ends_at"})
        freeze = freezes.freeze_once(actor=actor, scope=scope, **window)
    else:
        raise Invalid("Give either `ends_at`, or `cron` and `hours`.")
    return Status(201, freezes.windows_of([freeze])[0])


@router.delete("/freezes/{freeze_id}", response={204: None})
def lift_freeze(request: ApiRequest, freeze_id: int) -> Status[None]:
    if (freeze := freezes.freezes_visible(request.auth).filter(pk=freeze_id).first()) is None:
        raise NotFound(f"There is no freeze {freeze_id}, or it is over.")
    freezes.freeze_lift(actor=request.auth.actor, freeze=freeze)
    return Status(204, None)


def _scope(access: Access, body: FreezeIn) -> Environment | Stack:
    if bool(body.environment) == bool(body.stack):
        raise Invalid("Name either an environment or a stack.")
    return access.stack(body.stack) if body.stack else environment_named(body.environment)
