"""The small marks that fill a list. A page has hundreds, too many for a component each."""

from datetime import datetime
from functools import cache
from html import escape

from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from lucide.templatetags.lucide import lucide

from apps.console.shared import badge_styles
from apps.runs.models import Run
from apps.stacks.models import Environment

_MODES = {
    Run.Mode.DESTROY.value: badge_styles.Look("danger", "flame", "Destroy"),
    Run.Mode.REFRESH_ONLY.value: badge_styles.Look("neutral", "refresh-ccw", "Refresh only"),
}
_EMERGENCY = badge_styles.Look("danger", "siren", "Emergency")


@cache
def icon(name: str) -> SafeString:
    return SafeString(lucide(name, size=24, aria_hidden="true", **{"class": f"icon icon-{name}"}))


@cache
def pill(look: badge_styles.Look) -> SafeString:
    """Only for the fixed looks, since each is kept for good."""
    return format_html(
        '<span class="pill tone-{}">{}{}</span>', look.tone, icon(look.icon), look.word
    )


@cache
def outcome_mark(outcome: str) -> SafeString:
    look = badge_styles.outcome_look(outcome)
    return format_html(
        '<span class="toned tone-{0}" role="img" aria-label="{1}" title="{1}">{2}</span>',
        look.tone,
        look.word,
        icon(look.icon),
    )


def status_mark(status: str) -> SafeString:
    return pill(badge_styles.status_look(status))


def kind_marks(run: Run) -> SafeString:
    """Nothing for an ordinary plan."""
    found = [_EMERGENCY] if run.is_emergency else []
    if run.kind != Run.Kind.PLAN:
        found.append(
            badge_styles.Look("neutral", badge_styles.kind_icon(run.kind), run.noun.capitalize())
        )
    if run.mode in _MODES:
        found.append(_MODES[run.mode])
    return SafeString(" ".join(map(pill, found)))


def environment_mark(environment: Environment) -> SafeString:
    name = escape(environment.slug)
    if not environment.is_production:
        return SafeString(f'<span class="pill env">{name}</span>')
    return SafeString(
        '<span class="pill env env-production" title="A production environment">'
        f'{icon("shield-alert")}{name}<span class="visually-hidden"> (production)</span></span>'
    )


def count_marks(summary: dict[str, int] | None) -> SafeString:
    if not summary:
        return SafeString()
    counts = " ".join(
        f'<span class="toned tone-{look.tone}"><strong>{count:,}</strong> {look.word}</span>'
        for name, look in badge_styles.ACTIONS.items()
        if (count := summary.get(name))
    )
    nothing = '<span class="muted">No resource changes</span>'
    return SafeString(f'<span class="counts">{counts or nothing}</span>')


def time_mark(moment: datetime | None) -> SafeString:
    if not moment:
        return SafeString("never")
    local = timezone.localtime(moment)
    title = f"{local.day} {local:%b %Y, %H:%M:%S %Z}"
    return SafeString(f'<time datetime="{local.isoformat()}" title="{title}">{ago(local)}</time>')


def ago(moment: datetime) -> str:
    minutes = int((timezone.now() - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    if minutes < 48 * 60:
        return f"{minutes // 60} h ago"
    if minutes < 14 * 24 * 60:
        return f"{minutes // (24 * 60)} days ago"
    return dateformat.format(moment, "j M Y")
