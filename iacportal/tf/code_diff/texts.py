"""One version of one file, and which parts of each of its lines are hidden."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import accumulate

from iacportal.tf.code_diff.guesses import guessed_spans
from iacportal.tf.code_diff.kinds import decoded
from iacportal.tf.code_diff.syntax import JsonSyntax, NativeSyntax, Outline
from iacportal.tf.masking.scrubber import HIDDEN, SHORTEST_ANYWHERE, Scrubber, Span

# A secret this short is recognised only as a whole value.
_SHORT_STRING = re.compile(rf'"([^"\n]{{1,{SHORTEST_ANYWHERE - 1}}})"')
# Where it cannot be parsed, any literal of such a file may be one of those that are hidden.
_MAY_DECLARE = re.compile(r"\b(sensitive|ephemeral|default|backend|encryption|inputs|locals)\b")

# By the line's index.
Masks = dict[int, list[Span]]


class Text:
    def __init__(self, content: bytes, *, config_name: str = "") -> None:
        self.content, self.text = content, decoded(content)
        self.lines = self.text.removesuffix("\n").split("\n") if self.text else []
        self._name = config_name
        self._spans: list[Span] = []
        # What it declares to be secret.
        self.secrets: list[str] = []
        self.is_withheld = False

    @cached_property
    def _syntax(self) -> JsonSyntax | NativeSyntax | None:
        if not self._name:
            return None
        if self._name.endswith(".json"):
            return JsonSyntax(self.text)
        return NativeSyntax(self.text, is_unit=self._name.endswith(".hcl"))

    @property
    def outline(self) -> Outline:
        return self._syntax.outline if self._syntax else Outline()

    def find_secrets(self, variables: Collection[str]) -> None:
        """All that can be told without a plan."""
        self._spans = list(guessed_spans(self.text, is_hcl=bool(self._name)))
        self.is_withheld = not self.outline.is_readable and bool(_MAY_DECLARE.search(self.text))
        for (start, end), is_declared in self._syntax.secrets(variables) if self._syntax else ():
            self._spans.append((start, end))
            if is_declared:
                self.secrets.append(self.text[start:end])

    def masks(self, scrubbers: Iterable[Scrubber]) -> Masks:
        return masks_in(self.lines, scrubbers, self._spans)


def masks_in(lines: list[str], scrubbers: Iterable[Scrubber], known: Iterable[Span] = ()) -> Masks:
    text, spans = "\n".join(lines), list(known)
    for scrubber in scrubbers:
        spans += scrubber.spans(text)
        short = _SHORT_STRING.finditer(text) if scrubber.knows_secrets else ()
        spans += [each.span(1) for each in short if scrubber.text(each[1]) == HIDDEN]
    starts = list(accumulate((len(line) + 1 for line in lines[:-1]), initial=0))
    masks: Masks = defaultdict(list)
    for start, end in spans:
        for index in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            masks[index].append((max(start - starts[index], 0), end - starts[index]))
    return masks


def masked(line: str, spans: Iterable[Span]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        # Indentation stays.
        start = start or len(line) - len(line.lstrip())
        if start >= min(end, len(line)):
            continue
        if start > position or not pieces:
            pieces += [line[position:start], HIDDEN]
        position = max(position, end)
    return "".join([*pieces, line[position:]])
