"""A review as JSON. Stored changes are passed on without being decoded."""

import msgspec
from django.db.models import Q

from apps.console.shared.api.schemas import ChangesQuery, FindingOut, PreviousOut
from apps.plans.filters import Filters
from apps.plans.models import Change, Upload
from apps.plans.selectors import comparison_of
from apps.runs.models import Run

_DEFAULT_PER_PAGE = 100
_KEYS: dict[str, str] = {
    Change.Section.RESOURCE: "changes",
    Change.Section.DRIFT: "drift",
    Change.Section.OUTPUT: "outputs",
}


def review_json(owner: Run | Upload, query: ChangesQuery) -> bytes:
    filters = Filters.parse(query.model_dump(exclude_none=True))
    changes = owner.changes.filter(filters.condition).order_by("pk")
    total, next_page = changes.count(), None
    if is_paged := bool(query.page or query.per_page):
        page, size = query.page or 1, query.per_page or _DEFAULT_PER_PAGE
        changes = changes[(page - 1) * size : page * size]
        next_page = page + 1 if page * size < total else None

    sections: dict[str, list[msgspec.Raw]] = {key: [] for key in _KEYS.values()}
    for section, diff in changes.values_list("section", "diff_json"):
        sections[_KEYS[section]].append(msgspec.Raw(diff))
    findings = owner.findings.all()
    if is_paged or filters.chosen:
        findings = findings.filter(Q(is_on_change=False) | Q(address__in=changes.values("address")))
    comparison = comparison_of(owner) if isinstance(owner, Run) else None
    return msgspec.json.encode(
        {
            "summary": owner.summary,
            "findings": list(findings.values(*FindingOut.model_fields)),
            **sections,
            "previous": PreviousOut.from_orm(comparison).model_dump() if comparison else None,
            "total": total,
            "next_page": next_page,
        }
    )
