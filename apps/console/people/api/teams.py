from typing import Any

from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.accounts.models import Team, User
from apps.accounts.permissions import require_portal_admin
from apps.accounts.services import team_save
from apps.console.people.api.users import changing_people
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch, Trimmed
from apps.console.shared.api.lookups import administered, found, users_named
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router

router = Router()

_MAX_MEMBERS = 10_000


class TeamsQuery(Paging):
    name: str | None = None
    member: str | None = Field(None, description="A username")


class TeamIn(Body):
    name: Trimmed
    members: list[str] = Field([], max_length=_MAX_MEMBERS, description="Every member's username")


class TeamPatch(Patch, TeamIn):
    name: Trimmed = ""


class TeamOut(Schema):
    id: int
    name: str
    members: list[str]

    @staticmethod
    def resolve_members(team: Team) -> list[str]:
        return [user.username for user in team.members.all()]


@router.get("/teams", response=list[TeamOut])
def list_teams(request: ApiRequest, response: HttpResponse, query: Query[TeamsQuery]) -> list[Team]:
    require_portal_admin(request.auth.actor)
    teams = Team.objects.filter(query.matching(name="name", member="members__username"))
    return query.cut(teams.prefetch_related("members"), request, response)


@router.post("/teams", response={201: TeamOut})
def create_team(request: ApiRequest, body: TeamIn) -> Status[Team]:
    require_portal_admin(request.auth.actor)
    values = body.given()
    values["members"] = users_named(body.members, field="members")
    return Status(201, team_save(actor=request.auth.actor, **values))


@router.get("/teams/{team_id}", response=TeamOut)
def get_team(request: ApiRequest, team_id: int) -> Team:
    return administered(request, Team.objects.all(), pk=team_id)


@router.patch("/teams/{team_id}", response=TeamOut)
def change_team(request: ApiRequest, team_id: int, body: TeamPatch) -> Team:
    with changing_people(request, Team, team_id) as team:
        stored = {"name": team.name, "members": TeamOut.resolve_members(team)}
        values: dict[str, Any] = stored | body.given()
        values["members"] = users_named(values["members"], field="members")
        return team_save(actor=request.auth.actor, team=team, **values)


@router.put("/teams/{team_id}/members/{user_id}", response=TeamOut)
def add_member(request: ApiRequest, team_id: int, user_id: int) -> Team:
    with changing_people(request, Team, team_id) as team:
        members = {*team.members.all(), found(User.objects.all(), pk=user_id)}
        return team_save(actor=request.auth.actor, team=team, name=team.name, members=members)


@router.delete("/teams/{team_id}/members/{user_id}", response=TeamOut)
def remove_member(request: ApiRequest, team_id: int, user_id: int) -> Team:
    with changing_people(request, Team, team_id) as team:
        members = set(team.members.all()) - {found(User.objects.all(), pk=user_id)}
        return team_save(actor=request.auth.actor, team=team, name=team.name, members=members)
