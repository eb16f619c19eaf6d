from dataclasses import dataclass
from typing import Generic, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import QueryDict

Item = TypeVar("Item")
Stored = TypeVar("Stored", bound=Model)


@dataclass(frozen=True)
class Pager(Generic[Item]):
    """One page of a list, and links to its neighbours that keep the rest of the query."""

    page: Page[Item]
    query: QueryDict
    key: str = "page"
    path: str = ""
    anchor: str = ""

    @property
    def previous_url(self) -> str:
        return self._url(self.page.number - 1) if self.page.has_previous() else ""

    @property
    def next_url(self) -> str:
        return self._url(self.page.number + 1) if self.page.has_next() else ""

    @property
    def csv_url(self) -> str:
        query = self.query.copy()
        query["format"] = "csv"
        return f"{self.path}?{query.urlencode()}"

    def _url(self, number: int) -> str:
        query = self.query.copy()
        query[self.key] = str(number)
        return f"{self.path}?{query.urlencode()}{self.anchor}"


def paged(rows: QuerySet[Stored], query: QueryDict, size: int = 50) -> Pager[Stored]:
    return Pager(Paginator(rows, size).get_page(query.get("page")), query)
