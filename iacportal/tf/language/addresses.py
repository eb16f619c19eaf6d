"""Addresses in text. Their names are written in the code, and only their keys can be secret."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from iacportal.tf.formats.plan import INSTANCE_KEY, without_keys

_DOTTED = re.compile(r"[\w.-]*")
_LONGEST = 1000


class Addresses:
    def __init__(self) -> None:
        self._pairs: set[tuple[str, str]] = set()
        # The blocks whose instance keys come from a secret, and the keys that the code spells out.
        self.with_secret_keys: set[str] = set()
        self.written_keys: set[str] = set()

    def add(self, addresses: Iterable[str]) -> None:
        for address in set(map(without_keys, addresses)):
            self._pairs.update(pairwise(address.split(".")))

    def is_in_name(self, text: str, start: int, end: int) -> bool:
        """Whether this piece of a text lies in a known name, such as `aws_db_instance.orders`."""
        before = _dotted_before(text, start)
        position = start - len(before)
        for pair in pairwise((before + _dotted(text[start : end + _LONGEST])).split(".")):
            if pair in self._pairs and position <= start < end <= position + len(".".join(pair)):
                return True
            position += len(pair[0]) + 1
        return False

    def is_written_key(self, text: str, start: int, end: int) -> bool:
        return (
            text[start:end] in self.written_keys
            and text.endswith('["', 0, start)
            and text.startswith('"]', end)
            and self.is_in_name(text, start - 3, start - 2)
        )

    def secret_keys(self, text: str) -> Iterator[tuple[int, int]]:
        """Found by their place, since a log names instances before there is a plan to read."""
        block, block_end = "", -1
        for key in INSTANCE_KEY.finditer(text) if self.with_secret_keys and '["' in text else ():
            names = _dotted_before(text, key.start())
            block = (block if key.start() - len(names) == block_end else "") + names
            block_end = key.end()
            is_secret = block in self.with_secret_keys and key[0][2:-2] not in self.written_keys
            if is_secret and key[0].startswith('["'):
                yield key.start() + 2, key.end() - 2


def _dotted(text: str) -> str:
    match = _DOTTED.match(text)
    return match[0] if match else ""


def _dotted_before(text: str, position: int) -> str:
    return _dotted(text[max(position - _LONGEST, 0) : position][::-1])[::-1]
