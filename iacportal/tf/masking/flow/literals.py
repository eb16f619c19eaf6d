"""Telling the literals that code uses openly from those that are marked where it puts them."""

from collections.abc import Iterable, Mapping

from iacportal.tf.formats.jsontext import Json, leaf_texts
from iacportal.tf.formats.plan import Plan, ValueChange, members, without_keys
from iacportal.tf.formats.toolchain import configured_resources
from iacportal.tf.masking.flow.origins import PLAIN, Origin, holding, leaf, union
from iacportal.tf.masking.masks import has_mark, marked_in_change
from iacportal.tf.masking.scrubber import Scrubber


def learn_literals(
    scrubber: Scrubber, places: Mapping[str, Origin], changes: Iterable[tuple[str, ValueChange]]
) -> set[str]:
    """Insist on the marked ones, and return the open ones. Takes the engine's own masks."""
    marked_changes: dict[str, list[ValueChange]] = {}
    for address, change in changes:
        with_marks = marked_changes.setdefault(without_keys(address), [])
        if has_mark(change.before_sensitive) or has_mark(change.after_sensitive):
            with_marks.append(change)
    found: set[str] = set()
    for block in marked_changes.keys() & places.keys():
        origin, with_marks = places[block], marked_changes[block]
        masks = [mask for c in with_marks for mask in (c.before_sensitive, c.after_sensitive)]
        found.update(_open_literals(origin, masks))
        if with_marks:
            marked = set(leaf_texts([marked_in_change(each) for each in with_marks]))
            scrubber.insist(marked.intersection(origin.all_literals()))
    return found


def learn_constants(scrubber: Scrubber, plan: Plan) -> None:
    """For a plan without its code. Its JSON has only the expressions that are wholly constant."""
    places = {
        f"{prefix}{block.get('address')}": _constants(members(block, "expressions"))
        for prefix, block in configured_resources(plan)
    }
    outputs = members(members(plan.configuration, "root_module"), "outputs")
    places |= {
        f"output.{name}": _constants(members(outputs[name], "expression")) for name in outputs
    }
    scrubber.excuse(learn_literals(scrubber, places, changes_of(plan)))


def changes_of(plan: Plan) -> list[tuple[str, ValueChange]]:
    resources = (*(plan.resource_changes or ()), *(plan.resource_drift or ()))
    outputs = ((f"output.{name}", each) for name, each in (plan.output_changes or {}).items())
    return [*((each.address, each.change) for each in resources), *outputs]


def _constants(expression: Json) -> Origin:
    if isinstance(expression, list):
        return union(map(_constants, expression))
    if not isinstance(expression, dict) or "references" in expression:
        return PLAIN
    if "constant_value" in expression:
        return leaf(literals=leaf_texts(expression["constant_value"]))
    return holding({name: _constants(each) for name, each in expression.items()})


def _open_literals(origin: Origin, masks: list[Json]) -> Iterable[str]:
    masks = [mask for mask in masks if has_mark(mask)]
    if not masks:
        return origin.all_literals()
    if not all(isinstance(mask, dict) for mask in masks):
        return ()
    return {
        text
        for name, inner in origin.members.items()
        if name != "output"  # `terraform_data` repeats its input there, without the mark.
        for text in (name, *_open_literals(inner, [mask.get(name) for mask in masks]))
    }
