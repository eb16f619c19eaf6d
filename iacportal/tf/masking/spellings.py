"""The ways in which a secret can be spelled once it has passed through other programs."""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_SHORTEST_BASE64 = 7
_GO_HTML_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}
_GO_CONTROL_ESCAPES = dict(zip("\a\b\f\n\r\t\v", "abfnrtv", strict=True))
_URL_SAFE_BASE64 = str.maketrans("+/", "-_")
_NEEDS_NO_ESCAPE = re.compile(r"[A-Za-z0-9_.-]*")
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor movement
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles and hyperlinks
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
)


def printable(text: str) -> str:
    """Text without terminal codes, direction overrides or controls, except tab and newline."""
    return _TERMINAL_CODES.sub("", text)


def escaped_spellings(secret: str) -> set[str]:
    """The secret itself, and as JSON, Go, HCL, a shell, a URL or HTML would quote it."""
    if _NEEDS_NO_ESCAPE.fullmatch(secret):
        return {secret}
    in_json = json.dumps(secret, ensure_ascii=False)[1:-1]
    in_go_json = in_json.translate(_GO_HTML_ESCAPES)
    in_html = html.escape(secret)
    in_url = quote(secret, safe="")
    spellings = {
        secret,
        printable(secret),
        in_json,
        in_go_json,
        in_json.replace("/", "\\/"),
        in_json.replace("${", "$${").replace("%{", "%%{"),
        json.dumps(secret)[1:-1],
        json.dumps(in_json, ensure_ascii=False)[1:-1],
        json.dumps(in_go_json, ensure_ascii=False)[1:-1],
        _go_quoted(secret),
        secret.replace("'", "'\\''"),
        secret.replace("'", "''"),
        in_url,
        re.sub("%[0-9A-F]{2}", lambda escape: escape[0].lower(), in_url),
        quote(secret),
        quote(secret, safe="$&+,;="),
        quote_plus(secret),
        in_html,
        in_html.replace("&#x27;", "&#39;"),
        in_html.replace("&#x27;", "&#39;").replace("&quot;", "&#34;"),
        html.escape(secret, quote=False),
    }
    return {spelling for spelling in spellings if 2 * len(spelling) > len(secret)}


def base64_spellings(secret: str) -> Iterator[str]:
    """The secret in base64: alone, and at each of its three alignments in a longer text."""
    data = secret.encode()
    spellings = [base64.b64encode(data).decode()]
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        # Characters at either end also depend on the neighbouring bytes.
        spellings.append(encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6])
    for spelling in spellings:
        if len(spelling) >= _SHORTEST_BASE64:
            yield spelling
            yield spelling.translate(_URL_SAFE_BASE64)


def _go_quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return escaped if escaped.isprintable() else "".join(map(_go_character, escaped))


def _go_character(character: str) -> str:
    code = ord(character)
    if character.isprintable():
        return character
    if character in _GO_CONTROL_ESCAPES:
        return "\\" + _GO_CONTROL_ESCAPES[character]
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
