"""What a function does to its arguments' origins. One that is not listed computes from them all."""

from iacportal.tf.masking.flow.origins import (
    ANY,
    ITEMS,
    PLAIN,
    Origin,
    Secrecy,
    chosen_by,
    holding,
    union,
)

# Their result is made of their arguments' own values, each where it was.
_PASS_ON = {
    *("try", "coalesce", "coalescelist", "merge", "concat", "compact", "distinct", "reverse"),
    *("sort", "setunion", "tolist", "toset", "tomap", "tostring"),
    *("sensitive", "nonsensitive", "ephemeralasnull"),
}


def result_of(name: str, arguments: list[Origin]) -> Origin:
    match name, arguments:
        case _ if name in _PASS_ON:
            return union(arguments)
        case "jsonencode", [value]:
            return value.mapped(_escaped)
        case "yamlencode", [value]:
            return value.mapped(_escaped).flat()
        case "join", _:
            return union(arguments).flat()
        case "lookup", [values, key, *default]:
            return chosen_by(key, union([values.element(), *default]))
        case "element" | "one", [values, *index]:
            return chosen_by(union(index), values.element())
        case "values", [values]:
            return holding({ITEMS: values.element()})
        case "keys", [values]:
            return holding({ITEMS: values.key()})
        case "zipmap", [keys, values] if not keys.peak:
            return holding({ANY: values.element()})
        case "flatten", [values]:
            return holding({ITEMS: _innermost(values)})
        case "length", [values] if not values.secrecy:
            return PLAIN
    return union(arguments).flat(Secrecy.COMPUTED)


def _escaped(secrecy: Secrecy) -> Secrecy:
    """A scrubber knows a secret that is quoted once, but not every way to quote that again."""
    return Secrecy(secrecy + 1) if Secrecy.NONE < secrecy < Secrecy.COMPUTED else secrecy


def _innermost(values: Origin) -> Origin:
    while values.members.keys() == {ITEMS}:
        values = values.element()
    return values
