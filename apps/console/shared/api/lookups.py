"""Finding what a call names. In the path, a missing thing is a 404; in the body, a 422."""

from typing import TypeVar

from django.db.models import Model, QuerySet

from apps.accounts.models import Role, Team, User
from apps.accounts.permissions import require_portal_admin
from apps.console.shared.api.auth import ApiRequest
from apps.core.errors import Invalid, NotFound
from apps.stacks.models import Environment, Stack

M = TypeVar("M", bound=Model)


def found(rows: QuerySet[M], **key: int | str) -> M:
    if (row := rows.filter(**key).first()) is None:
        wanted = " ".join(map(str, key.values()))
        raise NotFound(f"There is no {rows.model._meta.verbose_name} {wanted}.")
    return row


def administered(request: ApiRequest, rows: QuerySet[M], **key: int | str) -> M:
    """The role comes first, so that nobody else learns what exists."""
    require_portal_admin(request.auth.actor)
    return found(rows, **key)


def locked(model: type[M]) -> QuerySet[M]:
    """A PATCH saves what it read, which must not undo a change made in between."""
    return QuerySet(model).select_for_update(no_key=True)


def administered_stack(request: ApiRequest, slug: str) -> Stack:
    return request.auth.stack(slug, Role.ADMIN)


def team_named(name: str | None, *, field: str) -> Team | None:
    return None if name is None else _named(Team.objects.all(), "name", [name], field)[0]


def users_named(names: list[str], *, field: str) -> list[User]:
    return _named(User.objects.all(), "username", names, field)


def environments_named(names: list[str], *, field: str) -> list[Environment]:
    return _named(Environment.objects.all(), "slug", names, field)


def environment_named(name: str) -> Environment:
    return environments_named([name], field="environment")[0]


def _named(rows: QuerySet[M], column: str, names: list[str], field: str) -> list[M]:
    by_name = rows.in_bulk(names, field_name=column)
    for name in names:
        if name not in by_name:
            raise Invalid(f"There is no {rows.model._meta.verbose_name} named {name}.", field=field)
    return list(by_name.values())
