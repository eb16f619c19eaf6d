"""Lengths of time as providers write them, made comparable."""

import re
from datetime import UTC, datetime

from iacportal.tf.formats.jsontext import Json

_DAY = 86400
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": _DAY, "w": 7 * _DAY, "y": 365 * _DAY}
_DATE_UNITS = _UNITS | {"m": 30 * _DAY}
_NUMBER = r"\d{1,30}(?:\.\d{1,30})?"
_PART = re.compile(rf"({_NUMBER})(ms|[smhdwy])")
_PARTS = rf"(?:{_NUMBER}(?:ms|[smhdwy]))*"
_DURATION = re.compile(rf"(?:p({_PARTS})t?)?({_PARTS})")
# Cosmos DB's backup tiers are named like "Continuous30Days".
_SPELT_OUT = re.compile(rf"(?:continuous)?({_NUMBER}) ?(day|week|month|year)s")


def magnitude(value: Json) -> float | None:
    """Seconds for "36h", "P1W", "2 weeks" or a date. A bare number stays in its own unit."""
    text = str(value).strip()
    if re.fullmatch(f"-?{_NUMBER}", text):
        return float(text)
    if spelt := _SPELT_OUT.fullmatch(text.lower()):
        return float(spelt[1]) * _DATE_UNITS[spelt[2][0]]
    if text and len(text) < 64 and (found := _DURATION.fullmatch(text.lower())):
        return _seconds(found[1] or "", _DATE_UNITS) + _seconds(found[2], _UNITS)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _seconds(parts: str, units: dict[str, float]) -> float:
    return sum(float(number) * units[unit] for number, unit in _PART.findall(parts))
