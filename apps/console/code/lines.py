"""A diff's lines for people: highlighted, and with no character that cannot be seen."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from html import escape

from django.utils.safestring import SafeString
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, String

from iacportal.tf.code_diff.model import FileDiff, Line, Place
from iacportal.tf.masking.scrubber import HIDDEN

_LEXERS = {
    **dict.fromkeys((".tf", ".tofu", ".hcl", ".tfvars"), "terraform"),
    **dict.fromkeys((".sh", ".bash", ".zsh"), "bash"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    **dict.fromkeys((".js", ".json"), "javascript"),
    **{".py": "python", ".ps1": "powershell", ".rb": "ruby", ".sql": "sql"},
}
_STYLES = ((Comment, "c"), (Keyword, "k"), (String, "s"), (Number, "n"), (Name.Builtin, "k"))
# A lexer's patterns may take long over a long line.
_LONGEST_HIGHLIGHTED = 300
_UNUSUAL = re.compile(r"[^\t -~]")
# Letters and marks by category, which still draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_SPECIAL = re.compile(f"({re.escape(HIDDEN)}|⟨U\\+[0-9A-F]{{4,6}}⟩)")
_ROWS = {"+": ("op-add", "+", "added"), "-": ("op-remove", "\N{MINUS SIGN}", "removed")}


def visible(text: str) -> str:
    """Controls, spaces of other widths and marks of direction are spelled out."""
    return _UNUSUAL.sub(_spelled, text)


def _spelled(match: re.Match[str]) -> str:
    is_unseen = unicodedata.category(match[0])[0] in "CZ" or _BLANK.match(match[0])
    return f"⟨U+{ord(match[0]):04X}⟩" if is_unseen else match[0]


def hunks(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Runs of lines with none left out between them."""
    hunk: list[Line] = []
    old = new = 0
    for line in lines:
        if hunk and ((old and line.old > old + 1) or (new and line.new > new + 1)):
            yield hunk
            hunk, old, new = [], 0, 0
        hunk.append(line)
        old, new = line.old or old, line.new or new
    if hunk:
        yield hunk


def lines_html(file: FileDiff, places: Sequence[Place] = ()) -> SafeString:
    """The lines at `places` stand out. There can be thousands, too many for a template."""
    suffix = posixpath.splitext(file.path.removesuffix(".tftpl").removesuffix(".tpl"))[1]
    language = "" if file.kind == "values" else _LEXERS.get(suffix, "")
    gap = '<div class="code-gap" role="img" aria-label="lines not shown">⋯</div>'
    rows = ("".join(_row(line, language, places) for line in hunk) for hunk in hunks(file.lines))
    return SafeString(gap.join(rows))


def _row(line: Line, language: str, places: Sequence[Place]) -> str:
    css, sign, label = _ROWS.get(line.op, ("", "", ""))
    classes = ["code-line", css, "runs" * line.runs, "chosen" * any(p.holds(line) for p in places)]
    is_start = places and (line.old if places[0].is_old else line.new) == places[0].first
    anchor = ' id="lines"' if is_start and "chosen" in classes else ""
    labelled = f' role="img" aria-label="{label}"' if label else ""
    return (
        f'<div class="{" ".join(filter(None, classes))}"{anchor}>'
        f'<span class="number">{line.new or line.old}</span>'
        f'<span class="sign"{labelled}>{sign}</span>'
        f"<code>{_text_html(visible(line.text), language)}</code></div>\n"
    )


def _text_html(text: str, language: str) -> str:
    if language and len(text) <= _LONGEST_HIGHLIGHTED:
        return _highlighted(text, language)
    return _escaped(text)


@lru_cache(maxsize=4096)
def _highlighted(text: str, language: str) -> str:
    """Line by line, since a hunk can start inside a string or a comment."""
    # Each special piece is lexed as a word, so that it is not cut up.
    stand_in = _SPECIAL.sub(lambda match: "x" * len(match[0]), text)
    tokens = list(_lexer(language).get_tokens_unprocessed(f"{stand_in}\n"))
    if "".join(value for _, _, value in tokens) != f"{stand_in}\n":
        return _escaped(text)
    pieces, position = [], 0
    for _, token, value in tokens:
        piece, position = _escaped(text[position : position + len(value)]), position + len(value)
        style = next((name for kind, name in _STYLES if token[: len(kind)] == kind), "")
        pieces.append(f'<span class="t-{style}">{piece}</span>' if style and piece else piece)
    return "".join(pieces)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(
        lambda match: f"<em>{HIDDEN}</em>" if match[0] == HIDDEN else f"<mark>{match[0]}</mark>",
        escape(text),
    )


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)
