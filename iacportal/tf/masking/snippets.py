"""Source lines quoted by an error, without their literals: a failed plan marks no secrets."""

import re

HIDDEN_TEXT = "…"

_BLOCK_HEADER = re.compile(r'\s*[\w-]+(?:\s+"[\w-]+"){1,2}\s*\{\s*\}?\s*')
# More may follow only for the language's own blocks: a heredoc's line can look like any other.
_OWN_HEADER = re.compile(
    r"\s*(?:action|backend|check|data|dynamic|ephemeral|module|output|provider|provider_meta"
    r'|provisioner|resource|variable)(?:\s+(?:"[\w-]+"|[A-Za-z_][\w-]*)){1,3}\s*(?:\{|$)'
)
_ASSIGNED_NAME = re.compile(r"\s*[\w-]+\s*=")
_CODE_TOKEN = re.compile(r'"|<<-?[\w-]+|#|//|/\*|[$%]\{|[{}]|(?<![\w.])\d[\d.]{3,}')
_STRING_TOKEN = re.compile(r'\\.|\$\$\{|%%\{|[$%]\{|"')


def hide_literals(code: str, file: str) -> str:
    """Hide strings, heredocs, comments and long numbers. What is unclear is hidden too."""
    if not file.endswith((".tf", ".tofu")):
        # In a var file or JSON, everything but the name is a value.
        name = _ASSIGNED_NAME.match(code)
        return f"{name[0]} {HIDDEN_TEXT}" if name else HIDDEN_TEXT
    shown = []
    for line in code.splitlines():
        header = _BLOCK_HEADER.fullmatch(line) or _OWN_HEADER.match(line)
        text, is_closed = _hide_in_line(line, header[0] if header else "")
        shown.append(text)
        if not is_closed:
            break
    return "\n".join(shown)


def _hide_in_line(line: str, header: str) -> tuple[str, bool]:
    """The line as it can be shown, and whether the next one starts as code again.

    The labels in the `header` that it starts with are names, so they stay.
    """
    shown, position, braces = header, len(header), header.count("{")
    while match := _CODE_TOKEN.search(line, position):
        token = match[0]
        shown, position = shown + line[position : match.start()], match.end()
        if token == '"':
            end = _string_end(line, position)
            if end is None:
                # It may be the end of a string from an earlier line, as well as a start.
                return HIDDEN_TEXT, False
            shown, position = f'{shown}"{HIDDEN_TEXT}"', end
        elif token in ("${", "%{"):
            # Outside quotes, this can only be a line from the middle of a heredoc.
            return HIDDEN_TEXT, False
        elif token in ("#", "//", "/*"):
            # What looks like a comment may also be heredoc text, with its `${` further on.
            is_heredoc = "${" in line[position:] or "%{" in line[position:]
            return HIDDEN_TEXT if is_heredoc else shown.rstrip(), token != "/*" and not is_heredoc
        elif token.startswith("<<"):
            return f"{shown}{token} {HIDDEN_TEXT}", False
        elif token in "{}":
            braces += 1 if token == "{" else -1
            shown += token
            if braces < 0 and line[position:].strip(" \t,)]}"):
                # The end of an interpolation that began on an earlier line.
                return shown + HIDDEN_TEXT, False
        else:
            shown += HIDDEN_TEXT
    return shown + line[position:], True


def _string_end(line: str, position: int) -> int | None:
    """Where a string ends. Strings and braces nest inside its interpolations."""
    open_marks = ['"']
    while open_marks:
        in_string = open_marks[-1] == '"'
        match = (_STRING_TOKEN if in_string else _CODE_TOKEN).search(line, position)
        if match is None:
            return None
        token, position = match[0], match.end()
        if token == ('"' if in_string else "}"):
            open_marks.pop()
        elif token in ('"', "{", "${", "%{"):
            open_marks.append(token)
    return position
