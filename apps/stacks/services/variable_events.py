"""What the audit log says of a variable. It is permanent and unencrypted, so it takes no value."""

from typing import Any

from apps.stacks.models import Variable

ACTIONS = ("variable.set", "variable.deleted")

# What stands in the value's place, by whether it is a secret and whether it is new.
_STAND_INS = {
    (True, True): "(a new secret)",
    (True, False): "(secret)",
    (False, True): "(a new value, not recorded)",
    (False, False): "(not recorded)",
}


def described(variable: Variable, *, is_new: bool = False) -> dict[str, object]:
    """`is_new` says that a value was given, not that it differs: that would confirm a guess."""
    names = ("kind", "phase", "secret", "rotates", "hcl")
    marks = {name: getattr(variable, name) for name in names}
    return {**marks, "value": _STAND_INS[variable.secret, is_new]}


def without_values(action: str, details: dict[str, Any]) -> dict[str, Any]:
    """Events from version 0.1.0 hold values, and must keep them for the chain to verify."""
    if action not in ACTIONS:
        return details
    shown = dict(details)
    for name, stand_in in (("before", "(not shown)"), ("after", "(a new value, not shown)")):
        side = details.get(name)
        if isinstance(side, dict) and side.get("value") not in _STAND_INS.values():
            shown[name] = side | {"value": stand_in}
    return shown
