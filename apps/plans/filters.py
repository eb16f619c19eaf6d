"""Narrowing a diff. Pages and the API take the same filters, under the same names."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

from django.db.models import Q

from apps.core.errors import Invalid
from apps.core.text import storable
from apps.plans.models import Change

ROOT_MODULE = "root"
_MAX_SEARCH_LENGTH = 500
_MAX_LENGTH = 2000


@dataclass(frozen=True)
class Filters:
    q: str = ""
    action: str = ""
    module: str = ""
    type: str = ""
    finding: str = ""
    since: str = ""
    address: str = ""

    @classmethod
    def parse(cls, query: Mapping[str, object]) -> "Filters":
        given = {each.name: storable(str(query.get(each.name, ""))).strip() for each in fields(cls)}
        for name, value in given.items():
            if len(value) > (limit := _MAX_SEARCH_LENGTH if name == "q" else _MAX_LENGTH):
                raise Invalid(f"A filter takes at most {limit} characters.", field=name)
        return cls(**given)

    @property
    def chosen(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def condition(self) -> Q:
        condition = Q(*(("search_text__contains", word) for word in self.q.casefold().split()))
        if self.action:
            condition &= Q(section=Change.Section.RESOURCE) & _does(self.action)
        if self.module:
            condition &= _is_in(self.module)
        if self.type:
            condition &= Q(type=self.type)
        if self.finding:
            condition &= Q(rules__contains=f"\n{self.finding}\n")
        if self.since:
            condition &= Q(since_previous=self.since)
        if self.address:
            condition &= Q(address=self.address)
        return condition


def _does(action: str) -> Q:
    """As in the summary, an import or a move counts beside the action."""
    return {"import": Q(imports=True), "move": Q(moves=True)}.get(action, Q(action=action))


def _is_in(module: str) -> Q:
    if module == ROOT_MODULE:
        return Q(module="")
    below = Q(module__startswith=f"{module}.") | Q(module__startswith=f"{module}[")
    return Q(module=module) | below
