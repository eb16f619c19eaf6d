from datetime import datetime

from django.db.models import Q
from django.http import HttpResponse
from django.utils import timezone
from ninja import Field, Query, Schema, Status
from pydantic import AwareDatetime

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.lookups import administered_stack, found
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.policies.models import Exemption
from apps.policies.services import exemption_end, exemption_grant

router = Router()


class ExemptionsQuery(Paging):
    rule: str | None = None
    is_active: bool | None = None


class ExemptionIn(Body):
    rule: str = Field(description="A built-in rule's ID, or `rego:NAME`")
    address_pattern: str = Field(description="`*` stands for anything")
    reason: str
    expires_at: AwareDatetime = Field(description="Within a year")


class ExemptionOut(Schema):
    id: int
    rule: str
    address_pattern: str
    reason: str
    expires_at: datetime
    is_active: bool
    granted_by: str
    created_at: datetime


@router.get("/stacks/{slug}/exemptions", response=list[ExemptionOut])
def list_exemptions(
    request: ApiRequest, response: HttpResponse, slug: str, query: Query[ExemptionsQuery]
) -> list[Exemption]:
    """The newest first."""
    exemptions = request.auth.stack(slug).exemptions.filter(query.matching(rule="rule"))
    if query.is_active is not None:
        active = Q(expires_at__gt=timezone.now())
        exemptions = exemptions.filter(active if query.is_active else ~active)
    return query.cut(exemptions, request, response)


@router.post("/stacks/{slug}/exemptions", response={201: ExemptionOut})
def grant_exemption(request: ApiRequest, slug: str, body: ExemptionIn) -> Status[Exemption]:
    """It needs the admin role on the stack's environment."""
    stack = administered_stack(request, slug)
    return Status(201, exemption_grant(actor=request.auth.actor, stack=stack, **body.given()))


@router.post("/stacks/{slug}/exemptions/{exemption_id}/end", response=ExemptionOut)
def end_exemption(request: ApiRequest, slug: str, exemption_id: int) -> Exemption:
    exemption = found(administered_stack(request, slug).exemptions.all(), pk=exemption_id)
    exemption_end(actor=request.auth.actor, exemption=exemption)
    return exemption
