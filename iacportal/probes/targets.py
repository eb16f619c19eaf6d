"""A probe's target: the outputs that it names, and the place that it then stands for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from string import punctuation
from urllib.parse import quote, urlsplit

from iacportal.probes.errors import Refused

OUTPUT = re.compile(r"\$\{output\.([^\W\d][\w-]*)\}")
MAX_LENGTH = 2000

_FORMS = {
    "http": "a URL, such as https://shop.example.com/health",
    "tcp": "a host and a port, such as db.example.com:5432",
    "dns": "a host name, such as shop.example.com",
}
_PORTS = {"http": 80, "https": 443}
_HOST_AND_PORT = re.compile(r"[\w.:\[\]-]+")
_BEFORE_PATH = re.compile(r"[^/]*(//[^/?#]*)?")


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int = 0
    is_tls: bool = False
    path: str = ""


def parse_target(kind: str, target: str) -> Endpoint:
    malformed = Refused(f"The target must be {_FORMS[kind]}.")
    if len(target) > MAX_LENGTH:
        raise Refused(f"The target is longer than {MAX_LENGTH} characters.")
    if not target.isprintable() or " " in target:
        raise malformed
    try:
        parts = urlsplit(target if kind == "http" else f"//{target}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise malformed from None
    if "@" in parts.netloc:
        raise Refused("The target holds a user name or password, which every viewer would see.")
    if not _HOST_AND_PORT.fullmatch(host) or port == 0:
        raise malformed
    if kind == "http" and parts.scheme in _PORTS:
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        port = port or _PORTS[parts.scheme]
        return Endpoint(host, port, parts.scheme == "https", quote(path, safe=punctuation))
    if parts.netloc == target and kind == ("tcp" if port else "dns"):
        return Endpoint(host, port or 0)
    raise malformed


def with_outputs(target: str, value_of: Callable[[str], str]) -> str:
    """An output may open the target. Anywhere else, it cannot reach out of the part it is in."""
    filled, position = "", 0
    for found in OUTPUT.finditer(target):
        filled += target[position : found.start()]
        name, position = found[1], found.end()
        value = value_of(name)
        if not filled:
            filled = value.rstrip("/") if target.startswith("/", position) else value
        elif not _BEFORE_PATH.fullmatch(filled):
            filled += quote(value)
        elif _HOST_AND_PORT.fullmatch(value):
            filled += value
        else:
            raise Refused(f"The output {name} stands for a host or a port, but is neither.")
    return filled + target[position:]


def with_examples(kind: str, target: str) -> str:
    """The target with a likely value for each output, so that its form can be checked early."""
    if "${" in OUTPUT.sub("", target):
        raise Refused("Write an output as ${output.NAME}. Nothing else can stand inside ${}.")

    def example(found: re.Match[str]) -> str:
        before, after = target[: found.start()], target[found.end() :]
        if not before and kind == "http":
            return "https" if after.startswith("://") else "https://host"
        if not before and kind == "tcp" and ":" not in after:
            return "host:1"
        return {":": "1", "[": "fd00::1"}.get(before[-1:], "host")

    return OUTPUT.sub(example, target)
