from collections import Counter
from dataclasses import dataclass
from urllib.parse import urlencode

from django import template
from django.urls import reverse

from apps.approvals import gate
from apps.console.operations.forms import FORMS
from apps.console.shared.badge_styles import BadgeStyle
from apps.repairs.models import StateOperation
from apps.runs.models import Run

Kind = StateOperation.Kind

register = template.Library()

_ADDRESSES_SHOWN = 100
# Gravest first, so that a long list never hides a loss behind additions.
_CHANGES = {
    "removed": BadgeStyle("danger", "minus", "removed"),
    "changed": BadgeStyle("warning", "pencil", "changed"),
    "moved": BadgeStyle("info", "move-right", "moved"),
    "added": BadgeStyle("success", "plus", "added"),
}
_GATE_LABELS = {
    gate.BUNDLE.key: "The sealed rehearsal is the approved one",
    gate.CURRENT.key: "It has not expired",
    gate.FINDINGS.key: "The backend locks, if it is written to",
}


@dataclass(frozen=True)
class Affected:
    counts: list[tuple[BadgeStyle, int]]
    rows: list[tuple[BadgeStyle, dict[str, str]]]
    left_out: int


@register.filter
def affected(operation: StateOperation) -> Affected:
    entries = sorted(operation.affected, key=lambda each: list(_CHANGES).index(each["change"]))
    counts = Counter(_CHANGES[each["change"]] for each in entries)
    rows = [(_CHANGES[each["change"]], each) for each in entries[:_ADDRESSES_SHOWN]]
    return Affected(list(counts.items()), rows, len(entries) - len(rows))


@register.filter
def form_address(operation: StateOperation) -> str:
    """The form that asks for the same again."""
    arguments = [operation.run.stack.slug, *filter(None, [operation.version_id])]
    typed = {
        "source": operation.source,
        "address" if operation.kind == Kind.IMPORT else "destination": operation.destination,
        "addresses": "\n".join(operation.addresses),
    }
    query = urlencode({name: value for name, value in typed.items() if value})
    return f"{reverse(FORMS[Kind(operation.kind)].route, args=arguments)}?{query}".rstrip("?")


@register.filter
def label_for(rule: gate.Rule, run: Run) -> str:
    return _GATE_LABELS.get(rule.key, rule.label) if run.traits.is_rehearsed else rule.label
