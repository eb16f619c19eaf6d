"""One name for each provider and module, however it is spelled, and the order of versions."""

import re

from iacportal.tf.doctor import sources
from iacportal.tools.seeds import REGISTRY_HOSTS

Rank = tuple[tuple[int, ...], bool, tuple[tuple[bool, int, str], ...]]

# Without a dot or a `v`, digits may as well be a commit.
_VERSION = re.compile(
    r"(?:\D*[/_@-])?(?:v|(?=\d+\.))(\d{1,18}(?:\.\d{1,18})*)(?:-([\w.-]+))?(?:\+[\w.-]+)?"
)
_EXACT = re.compile(r"\s*=?\s*v?(\d+(?:\.\d+)*(?:[-+][\w.+-]+)?)\s*")
_WAY_IN = re.compile(r"(?:\w+::)?(?:[\w+]+://)?(?:[^/@]*@)?")
_SCP_COLON = re.compile(r"^([^/:]+):(?!\d+/)/?")


def provider_name(address: str) -> str:
    return _without_default_registry(address.lower())


def module_name(source: str) -> str:
    """Its host, path and folder: no ref, no protocol and no credentials."""
    place, _, query = sources.shown(source).partition("?")
    place = _SCP_COLON.sub(r"\1/", _WAY_IN.sub("", place, count=1))
    package, _, folder = place.partition("//")
    package = _without_default_registry(package.lower()).rstrip("/").removesuffix(".git")
    # The folder may also be written after the ref.
    folder = (folder or query.partition("//")[2].partition("&")[0]).strip("/")
    return f"{package}//{folder}" if folder else package


def exact_version(constraints: list[str]) -> str:
    """The one version that they allow, or nothing if they allow a range."""
    clauses = (_EXACT.fullmatch(clause) for each in constraints for clause in each.split(","))
    return next((clause[1] for clause in clauses if clause), "")


def rank_of(version: str) -> Rank | None:
    """1.9.0 < 1.10.0-rc2 < 1.10.0-rc10 < v1.10 = 1.10.0. A commit or a branch has none."""
    if not (found := _VERSION.fullmatch(version)):
        return None
    numbers = [int(part) for part in found[1].split(".")]
    numbers += [0] * (3 - len(numbers))
    parts = re.findall(r"(\d{1,18})|([^\d.-]+)", found[2] or "")
    prerelease = tuple((bool(word), int(number or 0), word) for number, word in parts)
    return tuple(numbers), not prerelease, prerelease


def _without_default_registry(address: str) -> str:
    host, _, rest = address.partition("/")
    return rest if host in REGISTRY_HOSTS.values() else address
