"""A review as JSON. Stored changes are passed on without being decoded."""

from typing import Any, ClassVar, Literal

import msgspec
from django.db.models import Q
from ninja import Field, Schema

from apps.plans.filters import Filters
from apps.plans.models import Change, Upload
from apps.plans.selectors import comparison_of
from apps.runs.models import Run
from iacportal.tf.review.changes import Action

_DEFAULT_PER_PAGE = 100
_KEYS: dict[str, str] = {
    Change.Section.RESOURCE: "changes",
    Change.Section.DRIFT: "drift",
    Change.Section.OUTPUT: "outputs",
}


class FindingOut(Schema):
    rule: str
    level: Literal["block", "review", "notice"]
    address: str
    message: str
    snippet: str = Field(description="HCL to paste, such as `moved` blocks; often empty")


class ChangesQuery(Schema):
    # `Filters` spells any text as the stored diff does.
    takes_any_text: ClassVar[bool] = True

    q: str = Field("", description="Words to find in addresses, attribute names and shown values")
    action: Action | None = None
    module: str = Field("", description="A module's address, with those inside it; or `root`")
    type: str = ""
    finding: str = Field("", description="A rule")
    since: Change.Since | None = Field(None, description="How it differs from the previous plan")
    address: str = ""
    page: int | None = Field(None, ge=1, le=1_000_000)
    per_page: int | None = Field(None, ge=1, le=1000)


class PreviousOut(Schema):
    run: int = Field(alias="previous_id")
    identical: bool = Field(alias="is_identical")
    same: int
    new: int
    different: int
    hidden: int = Field(description="These read the same, but a value that is not shown differs")
    gone: int
    first_gone: list[dict[str, str]]


class ChangesOut(Schema):
    summary: dict[str, int] | None
    findings: list[FindingOut]
    changes: list[dict[str, Any]]
    drift: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    previous: PreviousOut | None
    total: int = Field(description="The entries that pass the filters, on all pages")
    next_page: int | None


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
