"""Mostly a diff's rows as HTML. A page has hundreds, too many to pass through a template."""

from collections.abc import Iterable, Iterator
from html import escape

from django import template
from django.utils.safestring import SafeString

from iacportal.tf.review.diff import Row

register = template.Library()

_DEEPEST = 8
_BECOMES = '<span class="muted" role="img" aria-label="becomes">→</span>'


@register.filter
def authors(commits: list[dict[str, str]]) -> list[str]:
    return list(dict.fromkeys(commit["author_name"] for commit in commits))


@register.filter
def diff_lines(rows: Iterable[Row]) -> SafeString:
    lines = "\n".join(map(_line, rows))
    return SafeString(f'<div class="rows mono">{lines}</div>' if lines else "")


def _element(tag: str, text: str, css: str = "") -> str:
    """The one way by which a plan's text gets into the markup."""
    opening = f'{tag} class="{css}"' if css else tag
    return f"<{opening}>{escape(text)}</{tag}>"


def _line(row: Row) -> str:
    label = f' role="img" aria-label="{row.op}"' if row.sign else ""
    if row.op == "skip":
        content = _element("span", row.note, "whole note")
    elif row.kind == "line":
        content = f'<span class="whole">{_text(row)}</span>'
    else:
        key = _element("span", row.key, "key")
        content = f'{key} <span class="value">{" ".join(_value(row))}</span>'
    return (
        f'<div class="line op-{row.op} depth-{min(row.depth, _DEEPEST)}">'
        f'<span class="sign"{label}>{row.sign}</span> {content}</div>'
    )


def _text(row: Row) -> str:
    pieces = (_element("mark", s.text) if s.changed else escape(s.text) for s in row.segments)
    text = "".join(pieces) or escape(row.after or row.before or "")
    note = f" {_element('span', row.note, 'note')}" if row.note else ""
    return f'<span class="verbatim">{text}</span>{note}'


def _value(row: Row) -> Iterator[str]:
    if row.before is not None and row.op != "same":
        yield _element("del", row.before)
    if row.after is not None:
        if row.op == "update":
            yield _BECOMES
        if row.unknown:
            yield _element("em", row.after)
        elif row.op in ("add", "update"):
            yield _element("ins", row.after)
        else:
            yield _element("span", row.after, "verbatim")
    for note in filter(None, (row.syntax.upper(), row.note)):
        yield _element("span", note, "note")
    if row.sensitive and row.before is None and row.after is None:
        yield _element("span", "sensitive", "pill tone-neutral")
    if row.forces_replace:
        yield _element("span", "forces replacement", "pill tone-purple")
