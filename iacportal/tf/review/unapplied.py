"""Which of a plan's changes come from the code, where others only follow from drift."""

from collections.abc import Callable, Collection

from msgspec import structs

from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.formats.plan import Plan, ResourceChange, without_keys
from iacportal.tf.masking.masks import Unknown, has_mark, marked_sides, same
from iacportal.tf.review.changes import ACTIONS, action_of, member
from iacportal.tf.review.drift import real_drift


def count_unapplied(
    plan: Plan,
    *,
    causes: set[str],
    recurring: set[str],
    unrefreshed: Callable[[], Plan | None],
) -> int:
    """`causes` change because of drift, and the `recurring` ones on any plan, for no new code.

    A value that follows one of them is unknown, and so hides any new code in its expression.
    A plan without a refresh shows that code, and is asked for only if there is such a doubt.
    """
    changes = _changes(plan)
    affected = _with_dependents(plan, causes | recurring)
    clear = [each for each in changes if each.address not in affected]
    doubtful = [each for each in changes if each.address in affected - recurring]
    outputs = _changing_outputs(plan)
    has_drift = bool(affected or real_drift(plan))
    other = unrefreshed() if doubtful or (has_drift and outputs and not clear) else None
    if other is None:
        lasting, own = affected, _with_new_values(plan, doubtful)
    else:
        again = {each.address: each for each in _changes(other)}
        # Edits that the state has taken in are there without a refresh too.
        absorbed = {each.resource.address for each in real_drift(other)}
        lasting = _with_dependents(other, (recurring & again.keys()) | absorbed)
        pairs = ((each, again[each.address]) for each in doubtful if each.address in again)
        both = [second for first, second in pairs if _overlap(first, second)]
        own = _with_new_values(other, [each for each in both if each.address in lasting])
        own += [each for each in both if each.address not in lasting]
    # An output follows the resources, so it counts only if none of them has new code.
    if clear or own or not has_drift:
        return len(clear) + len(own) or len(outputs)
    if other is None or lasting:
        return sum(action != "update" for action in outputs.values())
    return len(outputs.keys() & _changing_outputs(other).keys())


def _changes(plan: Plan) -> list[ResourceChange]:
    return [each for each in plan.resource_changes or () if action_of(each) not in (None, "read")]


def _changing_outputs(plan: Plan) -> dict[str, str]:
    changes = (plan.output_changes or {}).items()
    return {name: action for name, c in changes if (action := ACTIONS.get(c.actions, "update"))}


def _with_dependents(plan: Plan, addresses: set[str]) -> set[str]:
    blocks = set(map(without_keys, addresses))
    return addresses | {
        each.address for each in plan.prior_resources() if blocks & set(each.depends_on or ())
    }


def _overlap(one: ResourceChange, other: ResourceChange) -> bool:
    """Not if the code has only caught up with reality, which a plan must refresh to see."""
    if (action_of(one), action_of(other)) != ("update", "update") or one.is_moved:
        return True
    unknown = other.change.after_unknown
    certain = {name for name in _differing(other) if not has_mark(member(unknown, name))}
    return not certain or bool(certain & _differing(one))


def _differing(resource: ResourceChange) -> set[str]:
    before, after = resource.change.before, resource.change.after
    return {k for k in _keys(before, after) if not same(member(before, k), member(after, k))}


def _with_new_values(plan: Plan, changes: list[ResourceChange]) -> list[ResourceChange]:
    """Undoing drift brings back old values, or makes them unknown. Anything else is new code."""
    was = {each.address: each.change.before for each in plan.resource_drift or ()}
    return [each for each in changes if _has_new_value(each, was.get(each.address))]


def _has_new_value(resource: ResourceChange, was: Json) -> bool:
    action = action_of(resource)
    if action not in ("create", "update", "replace") or resource.is_moved:
        return True
    unmasked = structs.replace(resource.change, before_sensitive=None, after_sensitive=None)
    now, wanted = marked_sides(unmasked)
    return not _is_among(wanted, [each for each in (now, was) if each is not None])


def _is_among(wanted: Json, olds: list[Json]) -> bool:
    if isinstance(wanted, Unknown) or wanted in olds:
        return True
    if isinstance(wanted, dict):
        return all(
            _is_among(wanted.get(key), [member(old, key) for old in olds])
            for key in _keys(wanted, *olds)
        )
    if wanted and isinstance(wanted, list):
        # In any order, since an unknown value changes the order of a set.
        return any(
            all(any(_is_among(item, [each]) for each in old) for item in wanted)
            for old in olds
            if isinstance(old, list) and len(old) == len(wanted)
        )
    if isinstance(wanted, str) and (document := embedded_json(wanted)) is not None:
        return document in [embedded_json(old) for old in olds if isinstance(old, str)]
    return not wanted and not all(olds)


def _keys(*values: Json) -> Collection[str]:
    return {key for value in values if isinstance(value, dict) for key in value}
