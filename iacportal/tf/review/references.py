"""Which parts of a configuration use which, as far as a plan tells.

A node is an address without instance keys: a resource, or one of the parts through which a
reference crosses a module's border, such as `module.a.var.x` and `module.a.output.y`.
"""

from collections import defaultdict
from collections.abc import Iterator

from iacportal.tf.formats.jsontext import Json, objects_in
from iacportal.tf.formats.plan import Plan, members, without_keys

# Everything in a module waits for its start, and its end waits for everything in it.
_START, _END = "call.start", "call.end"

Edge = tuple[str, str]


def users_by_node(plan: Plan) -> dict[str, list[str]]:
    users: defaultdict[str, list[str]] = defaultdict(list)
    for used, user in dict.fromkeys([*_configured_edges(plan), *_recorded_edges(plan)]):
        users[used].append(user)
    return dict(users)


def _configured_edges(plan: Plan) -> Iterator[Edge]:
    for prefix, module in plan.configured_modules():
        for resource in objects_in(module.get("resources")):
            node = f"{prefix}{resource.get('address')}"
            for used in _used_by(resource, prefix):
                yield used, node
            if prefix:
                yield from ((prefix + _START, node), (node, prefix + _END))
        for name, output in members(module, "outputs").items() if prefix else ():
            node = f"{prefix}output.{name}"
            yield from ((used, node) for used in _used_by(output, prefix))
            yield node, prefix + _END
        for name, call in members(module, "module_calls").items():
            yield from _call_edges(prefix, f"{prefix}module.{name}.", call)


def _call_edges(prefix: str, inner: str, call: Json) -> Iterator[Edge]:
    for name, argument in members(call, "expressions").items():
        yield from ((used, f"{inner}var.{name}") for used in _used_by(argument, prefix))
    if isinstance(call, dict):
        meta = {key: call.get(key) for key in call.keys() - {"module", "expressions"}}
        yield from ((used, inner + _START) for used in sorted(_used_by(meta, prefix)))
    if prefix:
        yield from ((prefix + _START, inner + _START), (inner + _END, prefix + _END))


def _used_by(block: Json, prefix: str) -> list[str]:
    used: list[str] = []
    pending = [block]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(item)
        elif isinstance(item, dict) and "constant_value" not in item:
            for key, inner in item.items():
                if key in ("references", "depends_on") and isinstance(inner, list):
                    used.extend(prefix + node for node in _nodes(inner))
                elif not isinstance(inner, str):
                    pending.append(inner)
    return used


def _nodes(references: list[Json]) -> Iterator[str]:
    paths = [without_keys(each).split(".") for each in references if isinstance(each, str)]
    # Beside `module.a.x` the engine lists `module.a`, which then does not mean all of it.
    narrowed = {path[1] for path in paths if path[0] == "module" and len(path) > 2}
    for path in paths:
        if path[0] != "module":
            yield ".".join(path[: 3 if path[0] == "data" else 2])
        elif len(path) > 2:
            yield f"module.{path[1]}.output.{path[2]}"
        elif path[-1] not in narrowed:
            yield f"module.{path[-1]}.{_END}"


def _recorded_edges(plan: Plan) -> Iterator[Edge]:
    """What the state remembers: also uses through locals, and by resources no longer in code."""
    needs: defaultdict[str, set[str]] = defaultdict(set)
    for resource in plan.prior_resources():
        if resource.depends_on:
            needs[without_keys(resource.address)].update(map(without_keys, resource.depends_on))
    for user, needed in needs.items():
        # The state lists indirect needs too. Those that a nearer one explains are left out.
        explained: set[str] = set()
        for used in sorted(needed, key=lambda node: (-len(needs.get(node, ())), node)):
            if used not in explained:
                explained |= needed & needs.get(used, set())
                yield used, user
