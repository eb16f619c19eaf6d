from ninja import Field, Schema

from apps.accounts.permissions import require_portal_admin
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Router
from apps.console.system.checks import Status, SystemCheck, system_checks

router = Router()


class SystemSignOut(Schema):
    status: Status
    evidence: str
    fix: str


class SystemCheckOut(Schema):
    id: str
    status: Status = Field(description="That of its gravest sign")
    signs: list[SystemSignOut]


@router.get("/system/checks", response=list[SystemCheckOut])
def list_system_checks(request: ApiRequest) -> list[SystemCheck]:
    require_portal_admin(request.auth.actor)
    return system_checks()
