"""The two kinds of list: a plain array with a `Link` header, and an object with a total."""

from collections.abc import Sequence
from typing import Any, TypeVar

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Field, Schema

from apps.console.shared.api.schemas import Body

Row = TypeVar("Row")

DEFAULT_PER_PAGE = 50


class Paging(Body):
    page: int = Field(1, ge=1, le=1_000_000)
    per_page: int = Field(DEFAULT_PER_PAGE, ge=1, le=1000)

    def matching(self, **lookups: str) -> Q:
        """Each filter that was given, by the lookup that it stands for."""
        given = self.model_dump(exclude_none=True)
        return Q(**{lookup: given[name] for name, lookup in lookups.items() if name in given})

    def cut(
        self, rows: QuerySet[Any, Row] | Sequence[Row], request: HttpRequest, reply: HttpResponse
    ) -> list[Row]:
        # One more than was asked for tells whether there is a next page.
        found = list(rows[(self.page - 1) * self.per_page : self.page * self.per_page + 1])
        if len(found) > self.per_page:
            link_page(request, reply, self.page + 1)
        return found[: self.per_page]


def link_page(request: HttpRequest, reply: HttpResponse, next_page: int) -> None:
    following = request.GET.copy()
    following["page"] = str(next_page)
    reply["Link"] = f'<{request.path}?{following.urlencode()}>; rel="next"'


class CountedPaging(Schema):
    page: int = Field(1, ge=1, le=1_000_000)
    per_page: int = Field(DEFAULT_PER_PAGE, ge=1, le=200)

    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude={"page", "per_page"})

    def window(self) -> slice:
        return slice((self.page - 1) * self.per_page, self.page * self.per_page)

    def paging(self, total: int) -> dict[str, int | None]:
        return {"total": total, "next_page": self.page + 1 if self.window().stop < total else None}


class CountedPageOut(Schema):
    total: int = Field(description="Those that pass the filters, on all pages")
    next_page: int | None
