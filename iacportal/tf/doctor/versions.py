"""Version constraints as people write them in a configuration."""

import re

from iacportal.tools.cache import version_key

_CLAUSE = re.compile(r"\s*(~>|[<>!]=|[<>=]|)\s*v?(\d{1,9}(?:\.\d{1,9})*)(-[\w.-]+)?(\+[\w.-]+)?\s*")


def release(version: str) -> list[int]:
    """The numbers of a version, so that 1.5 equals 1.5.0 and 1.5.0-rc1."""
    numbers = version_key(version[:100].partition("+")[0])[0]
    return numbers + [0] * (3 - len(numbers))


def engine_satisfies(version: str, constraint: str) -> bool | None:
    """None if the engines refuse the constraint itself.

    Unlike a provider, an engine counts its own pre-release as the release, and no
    `required_version` may name one.
    """
    clauses = [_CLAUSE.fullmatch(each) for each in constraint.split(",")]
    valid = [each for each in clauses if each and not each[3]]
    if len(valid) < len(clauses):
        return None
    return all(_holds(release(version), each[1], each[2]) for each in valid)


def has_ceiling(constraint: str) -> bool:
    """Whether some future version is ruled out, other than one by one."""
    clauses = filter(None, map(_CLAUSE.fullmatch, constraint.split(",")))
    return any(each[1] not in (">", ">=", "!=") for each in clauses)


def _holds(ours: list[int], sign: str, written: str) -> bool:
    bound = release(written)
    if sign == "~>":
        fixed = written.count(".")  # Only the last number written may rise.
        return ours >= bound and ours[:fixed] == bound[:fixed]
    if ours == bound:
        return sign in ("", "=", "<=", ">=")
    return sign in (("!=", ">", ">=") if ours > bound else ("!=", "<", "<="))
