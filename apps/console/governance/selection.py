"""Which stacks and which days a report is about. The pages and the API share these filters."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.functional import cached_property

from apps.core.errors import Invalid
from apps.governance.catalogue import Figure
from apps.governance.periods import MAX_DAYS, Period
from apps.governance.report import incidents_behind, report_of, runs_behind, stack_report
from apps.governance.results import Report
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access

DEFAULT_DAYS = 30
LOOKUPS = {"environment": "environment__slug", "team": "owner_team__name", "tag": "tags__name"}

_PERIOD_PARAMETERS = ("days", "from", "to", "time_zone")
_PARAMETER_OF_FIELD = {"first": "from", "last": "to"}


@dataclass(frozen=True)
class Selection:
    period: Period
    stacks: QuerySet[Stack]
    # Set if the report is one stack's own.
    stack: Stack | None
    # The filters that were given, to carry into links.
    filters: dict[str, str]

    def report(self, *, fitted: bool = False) -> Report:
        if self.stack:
            return stack_report(self.stack, self.period, fitted=fitted)
        return report_of(self.stacks, self.period, fitted=fitted)

    def behind(self, figure: Figure) -> QuerySet[Any]:
        """The runs or the incidents, as `figure.behind` says."""
        if figure.behind == "runs":
            runs = runs_behind(figure, self.stacks, self.period)
            return runs.select_related("stack__environment")
        related = ("stack__environment", "stack__owner_team", "assignee", "plan")
        return incidents_behind(figure, self.stacks, self.period).select_related(*related)

    def url(self, route: str, argument: str, **more: str) -> str:
        """Of a page or download about the same stacks and days."""
        stack = {"stack": self.stack.slug} if self.stack else {}
        return reverse(route, args=[argument]) + _query(self.filters | stack | more)

    def url_of_stack(self, slug: str, **more: str) -> str:
        """A stack's own figures, over the same days."""
        period = {name: self.filters[name] for name in _PERIOD_PARAMETERS if name in self.filters}
        return reverse("stack-figures", args=[slug]) + _query(period | more)

    def report_url(self, **more: str) -> str:
        if self.stack:
            return self.url_of_stack(self.stack.slug, **more)
        return reverse("governance") + _query(self.filters | more)

    @cached_property
    def environments(self) -> dict[str, Environment]:
        """A report's rows name their environment by its slug."""
        return Environment.objects.in_bulk(field_name="slug")


def select(access: Access, given: Mapping[str, str], stack: Stack | None = None) -> Selection:
    """Refuses a bad filter with `Invalid`, which names its parameter."""
    names = _PERIOD_PARAMETERS if stack else (*_PERIOD_PARAMETERS, *LOOKUPS)
    filters = {name: value for name in names if (value := given.get(name, "").strip())}
    stacks = Stack.objects.filter(pk=stack.pk) if stack else access.stacks()
    for name, lookup in LOOKUPS.items():
        if wanted := filters.get(name):
            if wanted not in choices(access, name):
                message = f"No stack that you can see has the {name} “{wanted[:80]}”."
                raise Invalid(f"{message} Choose another.", field=name)
            stacks = stacks.filter(**{lookup: wanted})
    try:
        return Selection(_period(filters), stacks, stack, filters)
    except Invalid as error:
        field = _PARAMETER_OF_FIELD.get(error.field, error.field)
        raise Invalid(error.detail, field=field) from None


def select_by_query(access: Access, given: Mapping[str, str]) -> Selection:
    """For what lies under a report, where `stack` is one more parameter."""
    slug = given.get("stack")
    return select(access, given, access.stack(slug) if slug else None)


def choices(access: Access, name: str) -> list[str]:
    """Only what visible stacks have, so that a filter names nothing hidden."""
    values = access.stacks().order_by(LOOKUPS[name]).values_list(LOOKUPS[name], flat=True)
    return [value for value in values.distinct() if value]


def _period(filters: dict[str, str]) -> Period:
    zone = filters.get("time_zone", settings.TIME_ZONE)
    if "from" not in filters and "to" not in filters:
        return Period.last_days(_days(filters.get("days", DEFAULT_DAYS)), zone)
    if "days" in filters:
        raise Invalid("Give a number of days or two dates, not both.", field="days")
    return Period.between(_date(filters, "from"), _date(filters, "to"), zone)


def _days(given: str | int) -> int:
    try:
        return int(given)
    except ValueError:
        raise Invalid(f"Give a whole number of days, from 1 to {MAX_DAYS}.", field="days") from None


def _date(filters: dict[str, str], name: str) -> date:
    try:
        return date.fromisoformat(filters.get(name, ""))
    except ValueError:
        which = "first" if name == "from" else "last"
        raise Invalid(f"Give the period's {which} day, like 2025-03-31.", field=name) from None


def _query(parameters: dict[str, str]) -> str:
    return f"?{urlencode(parameters)}" if parameters else ""
