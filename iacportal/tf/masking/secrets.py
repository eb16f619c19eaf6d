"""Finding the secrets in plans, states and configuration, to teach them to a `Scrubber`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.documents import SHOWN_STATE, read_document
from iacportal.tf.formats.jsontext import Json, leaf_texts
from iacportal.tf.formats.plan import Plan, ShownState, ShownValues, members
from iacportal.tf.masking.masks import has_mark, marked_in_change, marked_values
from iacportal.tf.masking.scrubber import HIDDEN, Scrubber

if TYPE_CHECKING:
    from iacportal.tf.formats.state import State
    from iacportal.tf.language.config import Module

__all__ = [
    "HIDDEN",
    "Scrubber",
    "config_secrets",
    "learn_plan",
    "learn_state",
    "plan_secrets",
    "shown_state_secrets",
    "state_secrets",
]


def learn_plan(scrubber: Scrubber, plan: Plan) -> None:
    """Teach a scrubber the plan's secrets, and the addresses that it must leave readable."""
    changes = (*(plan.resource_changes or ()), *(plan.resource_drift or ()))
    scrubber.know_addresses(
        [
            *(each.address for each in (*changes, *plan.prior_resources())),
            *(each.previous_address for each in changes if each.previous_address),
            *(f"output.{name}" for name in plan.output_changes or ()),
        ]
    )
    scrubber.add(plan_secrets(plan))
    scrubber.insist(_texts(list(_sensitive_variables(plan))))


def learn_state(scrubber: Scrubber, state: "State") -> None:
    outputs = (f"output.{name}" for name in state.outputs)
    scrubber.know_addresses([*(each.address for each in state.resources), *outputs])
    scrubber.add(state.marked_texts())


def plan_secrets(plan: Plan) -> list[str]:
    """Every marked string and number, old and new, and the values of sensitive variables."""
    marked = [*_sensitive_variables(plan), *_marked_in_shown(plan.planned_values)]
    if plan.prior_state:
        marked.extend(_marked_in_shown(plan.prior_state.values))
    for resource in (*(plan.resource_changes or ()), *(plan.resource_drift or ())):
        marked.extend(marked_in_change(resource.change))
    for change in (plan.output_changes or {}).values():
        marked.extend(marked_in_change(change))
    return _texts(marked)


def state_secrets(state: "State") -> list[str]:
    """Older engines leave a provider's own marks out of raw state; `show -json` adds them."""
    return sorted(set(state.marked_texts()))


def shown_state_secrets(data: bytes) -> list[str]:
    return _texts(list(_marked_in_shown(read_document(data, ShownState, SHOWN_STATE).values)))


def config_secrets(module: "Module") -> list[str]:
    """What is known to be secret before there is a plan, or when planning fails."""
    defaults = [each.default for each in module.variables.values() if each.sensitive]
    return _texts([*defaults, *module.sensitive_literals])


def _texts(values: list[Json]) -> list[str]:
    return sorted(set(leaf_texts(values)))


def _marked_in_shown(shown: ShownValues | None) -> Iterator[Json]:
    if shown is None:
        return
    yield from (output.value for output in (shown.outputs or {}).values() if output.sensitive)
    for resource in shown.resources():
        if has_mark(resource.sensitive_values):
            values = jsontext.decode_any(resource.values)
            yield from marked_values(values, resource.sensitive_values)


def _sensitive_variables(plan: Plan) -> Iterator[Json]:
    for prefix, module in plan.configured_modules():
        for name, variable in _sensitive_declarations(module):
            yield variable.get("default")
            if not prefix:
                yield members(plan.variables, name).get("value")
        for call in members(module, "module_calls").values():
            arguments = members(call, "expressions")
            for name, _ in _sensitive_declarations(members(call, "module")):
                yield members(arguments, name).get("constant_value")


def _sensitive_declarations(module: dict[str, Json]) -> Iterator[tuple[str, dict[str, Json]]]:
    for name, variable in members(module, "variables").items():
        if isinstance(variable, dict) and variable.get("sensitive"):
            yield name, variable
