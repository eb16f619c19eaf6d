"""Recognising the hash of a secret, which providers put beside it without a mark.

A guessable secret can be found from its hash. Hashes are looked up by their shape, as eight
more spellings of each secret would slow the search of a big plan.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

_ALGORITHMS = {16: "md5", 20: "sha1", 32: "sha256", 64: "sha512"}
_BASE64_LENGTHS = [4 * -(-size // 3) for size in _ALGORITHMS]
_HEX = re.compile(r"[0-9a-fA-F]{32,}")
_BASE64_END = re.compile(r"=(?<=[\w+/-]{22}=)=?")

SHORTEST_DIGEST = min(_BASE64_LENGTHS)


class Digests:
    def __init__(self) -> None:
        self._secrets: list[str] = []
        # For each size of digest: how many of the secrets have been hashed, and the results.
        self._hashed = dict.fromkeys(_ALGORITHMS, 0)
        self._known: set[bytes] = set()

    def add(self, secrets: Iterable[str]) -> None:
        self._secrets.extend(secret for secret in secrets if secret.strip())

    def spans(self, text: str) -> list[tuple[int, int]]:
        found = []
        for match in _HEX.finditer(text):
            if len(match[0]) % 2 == 0 and self._is_known(bytes.fromhex(match[0])):
                found.append(match.span())
        for match in _BASE64_END.finditer(text) if "=" in text else ():
            for start in (match.end() - length for length in _BASE64_LENGTHS):
                if start >= 0 and self._is_known(_decoded(text[start : match.end()])):
                    found.append((start, match.end()))
        return found

    def _is_known(self, digest: bytes) -> bool:
        size = len(digest)
        if size not in _ALGORITHMS:
            return False
        for content in _contents(self._secrets[self._hashed[size] :]):
            self._known.add(hashlib.new(_ALGORITHMS[size], content, usedforsecurity=False).digest())
        self._hashed[size] = len(self._secrets)
        return digest in self._known


def _contents(secrets: list[str]) -> Iterator[bytes]:
    for secret in secrets:
        yield secret.encode()
        # Of an argument such as `content_base64`, a provider hashes what it stands for.
        if content := _decoded(secret):
            yield content


def _decoded(text: str) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
    return b""
