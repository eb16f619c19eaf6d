"""Which IDs of new objects may be shown even if the state that holds them is lost.

Only that state tells the secrets that an apply generates, so these IDs cannot be scrubbed of them.
"""

from collections.abc import Iterator

from iacportal.tf.formats.plan import Plan, ValueChange, members, without_keys
from iacportal.tf.masking.masks import has_mark, marked_values
from iacportal.tf.review.references import users_by_node

# The ID of such a resource is the value that it generates.
_GENERATORS = "random_"


def unsafe_id_addresses(plan: Plan) -> set[str]:
    """The resources whose IDs could hold a secret that is only known after the apply."""
    changes = plan.resource_changes or ()
    sources = {without_keys(each.address) for each in changes if _gains_a_secret(each.change)}
    if not (sources or any(map(_gains_a_secret, (plan.output_changes or {}).values()))):
        return set()
    downstream, arguments = _downstream(plan, sources), dict(_arguments(plan))
    unsafe = set()
    for each in changes:
        node, unknown = without_keys(each.address), each.change.after_unknown
        takes_unknowns = isinstance(unknown, dict) and any(
            has_mark(unknown.get(name)) for name in arguments.get(node, unknown)
        )
        if each.type.startswith(_GENERATORS) or (takes_unknowns and node in downstream):
            unsafe.add(each.address)
    return unsafe


def _gains_a_secret(change: ValueChange) -> bool:
    if not has_mark(change.after_sensitive):
        return False
    return change.after_unknown is True or any(
        map(has_mark, marked_values(change.after_unknown, change.after_sensitive))
    )


def _downstream(plan: Plan, sources: set[str]) -> set[str]:
    users = users_by_node(plan)
    # A plan does not say what a local value is made of.
    reached = sources | {node for node in users if node.split(".")[-2:-1] == ["local"]}
    pending = list(reached)
    while pending:
        new = set(users.get(pending.pop(), ())) - reached
        reached |= new
        pending.extend(new)
    return reached


def _arguments(plan: Plan) -> Iterator[tuple[str, list[str]]]:
    """Each resource, with the names of the arguments that its code sets."""
    for prefix, module in plan.configured_modules():
        for resource in module.get("resources") or ():
            yield f"{prefix}{resource.get('address')}", list(members(resource, "expressions"))
