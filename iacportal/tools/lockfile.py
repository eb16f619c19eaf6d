"""Reads and writes `.terraform.lock.hcl`."""

import re
from dataclasses import dataclass

from iacportal.tools.errors import ToolError
from iacportal.tools.requirement import VERSION, Requirement

LOCK_FILE = ".terraform.lock.hcl"
LARGEST_LOCK_FILE = 1_000_000

_STRING = r'"[^"\\\n$%]*+"'
_COMMENT = re.compile(rf"({_STRING})|#[^\n]*|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LIST = rf"\[(?:\s*+{_STRING}\s*+,?)*+\s*+\]"
_SETTING = re.compile(
    rf'\s*+((?:version|constraints)(?=\s*=\s*")|hashes(?=\s*=\s*\[))\s*=\s*({_STRING}|{_LIST})'
)
_BLOCK = re.compile(rf"\s*+provider\s*+({_STRING})\s*+{{([^{{}}]*+)}}")


@dataclass(frozen=True)
class Lock:
    address: str
    version: str
    constraints: str
    hashes: frozenset[str]

    @property
    def requirement(self) -> Requirement:
        return Requirement(self.address, self.version, self.hashes)


def parse_locks(content: bytes) -> dict[str, Lock]:
    """The locks by address.

    Anything beyond the engines' own grammar is refused, because an entry that was passed over
    would be a provider that is not verified.
    """
    text = _COMMENT.sub(lambda match: match[1] or " ", content.decode("utf-8-sig", "replace"))
    locks: dict[str, Lock] = {}
    for label, body in _sequence(_BLOCK, text):
        lock = _lock(label.strip('"'), body)
        if lock.address in locks:
            raise _unreadable(f"it lists {lock.address} twice")
        locks[lock.address] = lock
    return locks


def render_locks(locks: list[Lock]) -> bytes:
    return "\n".join(_render(lock) for lock in locks).encode()


def _lock(address: str, body: str) -> Lock:
    pairs = _sequence(_SETTING, body)
    settings = dict(pairs)
    if len(settings) < len(pairs):
        raise _unreadable(f"the entry for {address:.100} repeats a setting")
    version = settings.get("version", "").strip('"')
    if not re.fullmatch(VERSION, version):
        raise _unreadable(f"the entry for {address:.100} has no valid version")
    hashes = frozenset(each.strip('"') for each in re.findall(_STRING, settings.get("hashes", "")))
    return Lock(address, version, settings.get("constraints", "").strip('"'), hashes)


def _sequence(pattern: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    """The two groups of each match, in a text that holds nothing but matches."""
    found, position = [], 0
    while match := pattern.match(text, position):
        found.append((match[1], match[2]))
        position = match.end()
    if rest := text[position:].strip():
        raise _unreadable(f"unexpected text at {rest.splitlines()[0][:60]!r}")
    return found


def _render(lock: Lock) -> str:
    lines = [f'provider "{lock.address}" {{', f'  version = "{lock.version}"']
    if lock.constraints:
        lines.append(f'  constraints = "{lock.constraints}"')
    if lock.hashes:
        lines += ["  hashes = [", *(f'    "{each}",' for each in sorted(lock.hashes)), "  ]"]
    return "\n".join([*lines, "}", ""])


def _unreadable(cause: str) -> ToolError:
    return ToolError(
        f"{LOCK_FILE} cannot be read: {cause}. Delete it, run `init` and commit the new one."
    )
