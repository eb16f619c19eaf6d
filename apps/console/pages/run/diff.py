"""A run's findings and changes, a page at a time."""

from dataclasses import dataclass
from itertools import groupby

from django.core.paginator import Paginator
from django.http import QueryDict
from django.urls import reverse

from apps.console.pages.paging import Pager
from apps.plans.models import Change, Finding
from apps.runs.models import Run

CHANGES_PER_PAGE = 50
# A change with more rows than this goes on to pages of its own.
ROWS_INLINE = 150
ROWS_PER_PAGE = 2000


@dataclass(frozen=True)
class RuleFindings:
    rule: str
    level: str
    # Each with the address of its resource's entry in the diff, if it has one.
    findings: list[tuple[Finding, str]]


class Diff:
    rows_inline = ROWS_INLINE

    def __init__(self, run: Run, query: QueryDict) -> None:
        self._run, self._query = run, query
        self._path = reverse("run", args=[run.pk])

    def resources(self) -> Pager[Change]:
        return self._section(Change.Section.RESOURCE)

    def outputs(self) -> Pager[Change]:
        return self._section(Change.Section.OUTPUT)

    def drift(self) -> Pager[Change]:
        return self._section(Change.Section.DRIFT)

    def rules(self) -> list[RuleFindings]:
        findings = sorted(
            self._run.findings.all(), key=lambda f: (Finding.Level.values.index(f.level), f.rule)
        )
        links = self._links() if findings else {}
        return [
            RuleFindings(rule, level, [(each, links.get(each.address, "")) for each in group])
            for (rule, level), group in groupby(findings, lambda f: (f.rule, f.level))
        ]

    def _section(self, section: Change.Section) -> Pager[Change]:
        changes = Paginator(self._run.changes.filter(section=section), CHANGES_PER_PAGE)
        page = changes.get_page(self._query.get(section))
        return Pager(page, self._query, section, self._path, f"#{section}")

    def _links(self) -> dict[str, str]:
        """A resource that is both changed and drifted links to its change."""
        found = self._run.changes.filter(address__in=self._run.findings.values("address"))
        entries = found.order_by("section").values_list("address", "section", "position")
        return {address: self._link(section, position) for address, section, position in entries}

    def _link(self, section: str, position: int) -> str:
        page, anchor = str(position // CHANGES_PER_PAGE + 1), f"#{section}-{position}"
        # Staying on the page keeps whatever has been typed into it.
        if page == self._query.get(section, "1"):
            return anchor
        return f"{self._path}?{section}={page}{anchor}"
