"""The small badges that fill a list. A page has hundreds, too many for a component each."""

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
    Run.Mode.DESTROY.value: badge_styles.BadgeStyle("danger", "flame", "Destroy"),
    Run.Mode.REFRESH_ONLY.value: badge_styles.BadgeStyle("neutral", "refresh-ccw", "Refresh only"),
}
_EMERGENCY = badge_styles.BadgeStyle("danger", "siren", "Emergency")
_UPLOADED = badge_styles.BadgeStyle("warning", "upload", "Uploaded code")


@cache
def icon(name: str) -> SafeString:
    return SafeString(lucide(name, size=24, aria_hidden="true", **{"class": f"icon icon-{name}"}))


@cache
def pill(style: badge_styles.BadgeStyle) -> SafeString:
    """Only for the fixed styles, since each is kept for good."""
    return format_html(
        '<span class="pill tone-{}">{}{}</span>', style.tone, icon(style.icon), style.word
    )


@cache
def outcome_badge(outcome: str) -> SafeString:
    style = badge_styles.outcome_style(outcome)
    return format_html(
        '<span class="toned tone-{0}" role="img" aria-label="{1}" title="{1}">{2}</span>',
        style.tone,
        style.word,
        icon(style.icon),
    )


def status_badge(status: str, verdict: str | None = None) -> SafeString:
    return pill(badge_styles.status_style(status, verdict))


def kind_badges(run: Run) -> SafeString:
    """Nothing for an ordinary plan."""
    found = [_EMERGENCY] if run.is_emergency else []
    if not run.traits.applies_plan:
        found.append(badge_styles.BadgeStyle("neutral", run.traits.icon, run.noun.capitalize()))
    if run.traits.is_untrusted and run.is_uploaded:
        found.append(_UPLOADED)
    if run.mode in _MODES:
        found.append(_MODES[run.mode])
    return SafeString(" ".join(map(pill, found)))


def environment_badge(environment: Environment) -> SafeString:
    name = escape(environment.slug)
    if not environment.is_production:
        return SafeString(f'<span class="pill env">{name}</span>')
    return SafeString(
        '<span class="pill env env-production" title="A production environment">'
        f'{icon("shield-alert")}{name}<span class="visually-hidden"> (production)</span></span>'
    )


def count_badges(summary: dict[str, int] | None) -> SafeString:
    if not summary:
        return SafeString()
    counts = " ".join(
        f'<span class="toned tone-{style.tone}"><strong>{count:,}</strong> {style.word}</span>'
        for name, style in badge_styles.ACTIONS.items()
        if (count := summary.get(name))
    )
    nothing = '<span class="muted">No resource changes</span>'
    return SafeString(f'<span class="counts">{counts or nothing}</span>')


def time_badge(moment: datetime | None) -> SafeString:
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
