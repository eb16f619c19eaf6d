"""From an origin and a real value to a mask, in the form that plans have."""

import re
from collections.abc import Callable

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.flow.origins import ITEMS, PLAIN, Origin, Secrecy, holding, leaf, union
from iacportal.tf.masking.masks import has_mark
from iacportal.tf.masking.scrubber import Scrubber, is_distinctive

_DIGEST = re.compile(r"[0-9a-f]{32,128}")

# Asked about each single value that has to do with a secret, and each container computed as a
# whole. The flag is false where it shares its origin with others, as a list's items do.
Judge = Callable[[Origin, Json, bool], bool]


def origin_of_secret(value: str, *, is_hcl: bool) -> Origin:
    """Where it is used as it is, a scrubber can hide it and leave the text around it readable."""
    lines = [line for line in value.splitlines() if not line.startswith("-----")]
    # YAML folds a line at its spaces, and each format has its own escapes for control characters.
    is_findable = all(line.isprintable() and " " not in line for line in lines)
    is_text = not is_hcl and not value.lstrip().startswith(("{", "["))
    is_verbatim = is_text and is_findable and is_distinctive(value)
    return leaf(Secrecy.VERBATIM if is_verbatim else Secrecy.COMPUTED)


def mask_by_origin(origin: Origin, value: Json, judge: Judge, *, is_exact: bool = True) -> Json:
    if not origin.peak or value is None or value in ("", [], {}):
        return False
    if origin.secrecy >= Secrecy.COMPUTED or not isinstance(value, dict | list):
        return judge(origin, value, is_exact)
    if isinstance(value, list):
        item = origin.item()
        items = [mask_by_origin(item, each, judge, is_exact=False) for each in value]
        return any(items) and items
    members = {}
    for key, each in value.items():
        is_named = is_exact and key in origin.members
        if mask := mask_by_origin(origin.member(key), each, judge, is_exact=is_named):
            members[key] = mask
    return members or False


def is_computed(origin: Origin, value: Json) -> bool:
    """A literal is not, though it shares its origin with a secret, as a list's items do."""
    if origin.peak < Secrecy.COMPUTED:
        return False
    return origin.secrecy is Secrecy.CHOSEN or str(value) not in origin.literals


def is_secret(scrubber: Scrubber, origin: Origin, value: Json, is_exact: bool) -> bool:
    """Whether a value must be masked, since this scrubber alone would not hide its secret."""
    if origin.peak >= Secrecy.COMPUTED:
        return is_computed(origin, value)
    if not (is_exact and origin.secrecy) or scrubber.spans(str(value)):
        return False
    # A secret belongs here and is not found: it is an earlier value, or a provider has changed it.
    return not any(origin.literals) or _DIGEST.fullmatch(str(value)) is not None


def merged(one: Json, other: Json) -> Json:
    if not has_mark(one) or not has_mark(other):
        return other if has_mark(other) else one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: merged(one.get(key), other.get(key)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(merged, one, other))
    return True


def origin_by_content(value: Json, holds_secret: Callable[[str], bool]) -> Origin:
    """Where a real value holds a known secret as it is."""
    if isinstance(value, list):
        items = union(origin_by_content(each, holds_secret) for each in value)
        return holding({ITEMS: items}) if items.peak else PLAIN
    if isinstance(value, dict):
        if any(map(holds_secret, value)):
            return leaf(Secrecy.VERBATIM)
        members = {key: origin_by_content(each, holds_secret) for key, each in value.items()}
        found = {key: each for key, each in members.items() if each.peak}
        return holding(found) if found else PLAIN
    return leaf(Secrecy.VERBATIM) if isinstance(value, str) and holds_secret(value) else PLAIN
