"""Removing secrets from text by value, for the places where the engine's marks were lost.

How widely a value is removed depends on how likely it is to occur by chance:

- six characters or more: wherever it occurs, in any spelling;
- shorter or everyday, but declared secret by a person (four or more): as a whole word;
- shorter and only marked (three or more): where it is the whole value;
- everyday and only marked: nowhere. The diff still masks it where it is marked.

The usual hashes of any of them are removed wherever they occur.

What the code says openly is left alone: the names in an address, and a literal that merely also
stands inside something marked.
"""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.language.addresses import Addresses
from iacportal.tf.masking.digests import SHORTEST_DIGEST, Digests
from iacportal.tf.masking.secret_parts import parts_of
from iacportal.tf.masking.spellings import base64_spellings, escaped_spellings

if TYPE_CHECKING:
    from ahocorasick_rs import AhoCorasick

HIDDEN = "(sensitive)"

SHORTEST_ANYWHERE = 6
SHORTEST_WORD = 4
SHORTEST_WHOLE_VALUE = 3

# Most of a plan is the same few names and values, over and over.
_LONGEST_REMEMBERED = 64
# The searcher takes eight bytes for each character that it is given at once.
_WINDOW = 1_000_000
_KEYWORDS = frozenset({"true", "false", "null"})
_EVERYDAY = re.compile(
    r"""true|false|null|none|yes|off|admin|root|user|username|password|secret|token|default
    |enabled|disabled|active|allow|deny|public|private|standard|basic|string|number|object|value
    |name|main|master|test|dev|prod|staging|production|development|release|latest|example
    |https?|tcp|udp|localhost|postgres(ql)?|mysql|redis|terraform|application/json
    |\d{1,3}|1433|3000|3306|5432|6379|8000|8080|8443|27017|0\.0\.0\.0(/0)?|::/0|127\.0\.0\.1
    |[a-z]{2}-(north|south|east|west|central)+-\d|-----(begin|end)[a-z0-9 ]*-----|\W{0,5}|\s*""",
    re.IGNORECASE | re.VERBOSE,
)
_CREDENTIAL = re.compile(r"pass|pwd|secret|token|key|credential|auth", re.IGNORECASE)

Span = tuple[int, int]


class Scrubber:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self._addresses = Addresses()
        self._marked: set[str] = set()
        self._written: set[str] = set()
        # Secret even where the code spells them out, and those of them that a person declared.
        self._certain: set[str] = set()
        self._declared: set[str] = set()
        self._anywhere: set[str] = set()
        self._words: set[str] = set()
        self._whole_values: set[str] = set()
        self._digests = Digests()
        self._searcher: AhoCorasick | None = None
        self._longest = 0
        self._scrubbed: dict[str, str] = {}
        self._arrivals: deque[str] = deque()
        self.add(values)

    @property
    def knows_secrets(self) -> bool:
        return bool(self._marked)

    def add(self, values: Iterable[str], *, without: Container[str] = ()) -> None:
        """Learn values that are marked as sensitive. `without` are parts known to be no secret."""
        new = set(values) - self._marked
        self._marked |= new
        self._scrubbed.clear()
        self._digests.add(new)
        for value in new:
            for name, part in (("", value), *parts_of(value)):
                is_credential = _CREDENTIAL.search(name) is not None
                if is_credential or part not in without:
                    self._learn(part, even_if_short=is_credential or part == value)
                if is_credential:
                    self._certain.add(part)

    def insist(self, values: Iterable[str]) -> None:
        """Learn literals that are marked where the code has them. No other use excuses these."""
        values = set(values)
        self.add(values)
        for value in values:
            self._certain.update([value, *(part for _, part in parts_of(value))])

    def excuse(self, texts: Iterable[str]) -> None:
        """Learn texts that the code uses openly."""
        self._written.update(texts)
        self._scrubbed.clear()

    def excused(self, texts: Iterable[str]) -> set[str]:
        """Those of these texts that would be hidden if the code did not use them openly."""
        found = (
            each for each in texts if each in self._whole_values or any(self._secret_spans(each))
        )
        return {text for text in found if not self.spans(text)}

    def add_hashes(self, values: Iterable[str]) -> None:
        """For texts with a secret in them: the rest of each is no secret, but its hash is."""
        self._digests.add(values)
        self._scrubbed.clear()

    def know_addresses(
        self,
        addresses: Iterable[str],
        *,
        with_secret_keys: Iterable[str] = (),
        written_keys: Iterable[str] = (),
    ) -> None:
        self._addresses.add(addresses)
        self._addresses.with_secret_keys.update(with_secret_keys)
        self._addresses.written_keys.update(written_keys)
        self._scrubbed.clear()

    def inject(self, values: Iterable[str]) -> None:
        """Learn secrets that people declared. Each may be plain text, JSON or an HCL value."""
        from iacportal.tf.language.hcl import literal_texts

        for value in values:
            leaves = literal_texts(value)
            self.insist([value, *leaves])
            self._declared.update([value.strip(), *leaves])
            for word in {value.strip(), *(leaf for leaf in leaves if not is_everyday(leaf))}:
                if len(word) >= SHORTEST_WORD and word.lower() not in _KEYWORDS:
                    self._words.update(escaped_spellings(word))
                    self._certain.update(escaped_spellings(word), base64_spellings(word))
                    self._anywhere.update(base64_spellings(word))
                    self._searcher = None

    def inject_from_thread(self, values: Iterable[str]) -> None:
        """The only call that a second thread may make. The first learns them before it scrubs."""
        self._arrivals.extend(values)

    def text(self, text: str) -> str:
        if self._arrivals:
            self._learn_arrivals()
        if (scrubbed := self._scrubbed.get(text)) is None:
            spans = self.spans(text)
            scrubbed = _hide(text, spans) if spans else text
            if len(text) <= _LONGEST_REMEMBERED:
                self._scrubbed[text] = scrubbed
        return scrubbed

    def in_lower_case(self) -> "Scrubber":
        """For texts that have lost their case, such as the names of hosts."""
        self._learn_arrivals()
        lowered = Scrubber(map(str.lower, self._marked))
        lowered.inject(map(str.lower, self._declared))
        lowered.excuse(map(str.lower, self._written))
        return lowered

    def value(self, value: Json) -> Json:
        """A copy of a JSON value with its strings, keys and numbers scrubbed."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, bool):
            return value
        return HIDDEN if self.spans(str(value)) else value

    def pieces(self, pieces: Sequence[str]) -> list[str]:
        """Scrub consecutive pieces of one stream, so that a secret cut in two is still found."""
        found = [self.spans(piece) for piece in pieces]
        # Whoever cut the stream may have dropped a space or a line break at the cut.
        for joint in ("", " ", "\n") if len(pieces) > 1 else ():
            starts = [0, *accumulate(len(piece) + len(joint) for piece in pieces)]
            for start, end in self.spans(joint.join(pieces)):
                for index in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
                    offset = starts[index]
                    span = max(start - offset, 0), min(end - offset, len(pieces[index]))
                    if span[0] < span[1]:
                        found[index].append(span)
        return [_hide(piece, _merged(spans)) for piece, spans in zip(pieces, found, strict=True)]

    def spans(self, text: str) -> list[Span]:
        """Where the secrets are, in order, with overlapping ones merged."""
        if self._arrivals:
            self._learn_arrivals()
        if text in self._whole_values and not self._is_open(text, 0, len(text)):
            return [(0, len(text))]
        if not self._marked:
            return []
        found = self._digests.spans(text) if len(text) >= SHORTEST_DIGEST else []
        found += [span for span in self._secret_spans(text) if not self._is_open(text, *span)]
        if self._addresses.with_secret_keys:
            found += self._addresses.secret_keys(text)
        return _merged(found) if found else found

    def ends_in_secret(self, text: str) -> bool:
        """Whether a text that was cut short may have been cut inside a declared secret."""
        self._learn_arrivals()
        return any(
            text.endswith(secret[:length])
            for secret in self._declared
            for length in range(SHORTEST_WHOLE_VALUE, min(len(secret), len(text)) + 1)
        )

    def _learn_arrivals(self) -> None:
        while self._arrivals:
            self.inject([self._arrivals.popleft()])

    def _secret_spans(self, text: str) -> Iterator[Span]:
        for start, end in self._matches(text):
            if text[start:end] in self._anywhere or _is_whole_word(text, start, end):
                yield start, end

    def _is_open(self, text: str, start: int, end: int) -> bool:
        piece = text[start:end]
        if piece not in self._certain and (piece in self._written or text in self._written):
            return True
        if piece not in self._declared and self._addresses.is_written_key(text, start, end):
            return True
        return self._addresses.is_in_name(text, start, end)

    def _matches(self, text: str) -> Iterator[Span]:
        searcher = self._search()
        for offset in range(0, len(text), _WINDOW):
            # It reaches far enough into the next to hold any secret that starts in it.
            window = text[offset : offset + _WINDOW + self._longest]
            for _, start, end in searcher.find_matches_as_indexes(window, overlapping=True):
                yield offset + start, offset + end

    def _learn(self, secret: str, *, even_if_short: bool) -> None:
        if is_distinctive(secret):
            self._anywhere.update(escaped_spellings(secret), base64_spellings(secret))
            self._searcher = None
        elif even_if_short and len(secret) >= SHORTEST_WHOLE_VALUE and not is_everyday(secret):
            self._whole_values.add(secret)

    def _search(self) -> "AhoCorasick":
        if self._searcher is None:
            from ahocorasick_rs import AhoCorasick, Implementation

            spellings = self._anywhere | self._words
            self._longest = max(map(len, spellings), default=0)
            # The default, a DFA, takes a kilobyte for each character of a long secret.
            self._searcher = AhoCorasick(
                spellings, store_patterns=False, implementation=Implementation.ContiguousNFA
            )
        return self._searcher


def is_distinctive(value: str) -> bool:
    """Whether a scrubber that learns it removes it wherever it occurs."""
    return len(value) >= SHORTEST_ANYWHERE and not is_everyday(value)


def is_everyday(value: str) -> bool:
    return _EVERYDAY.fullmatch(value) is not None


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not text[max(start - 1, 0) : start].isalnum() and not text[end : end + 1].isalnum()


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _hide(text: str, spans: list[Span]) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return HIDDEN.join([*kept, text[position:]])
