"""What depends on a resource that a plan replaces or deletes, as a small tree.

A plan says which resource uses which, and not which instance. So each instance of a using
resource counts, except those in another instance of the same module.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import islice

from iacportal.tf.formats.plan import INSTANCE_KEY, Plan, ResourceChange, without_keys
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.changes import Change, Dependent, action_of
from iacportal.tf.review.references import users_by_node

MAX_SHOWN = 24
MAX_SHOWN_INSTANCES = 6

# All searches share these steps, so that thousands of deletions take no quadratic time.
_STEPS_PER_PLAN = 200_000
_FEWEST_STEPS = 60
_MODULE_STEP = re.compile(rf"module\.[^.\[]+(?:{INSTANCE_KEY.pattern})?\.")

# A module instance, such as ('module.a["x"].', "module.b."), or as much of one as is known.
Scope = tuple[str, ...]
Place = tuple[str, Scope]


def attach_dependents(
    plan: Plan, losses: Sequence[tuple[ResourceChange, Change]], scrubber: Scrubber
) -> None:
    if not losses:
        return
    graph = _Graph(plan)
    places = [_place(resource.address) for resource, _ in losses]
    steps = max(_STEPS_PER_PLAN // len(set(places)), _FEWEST_STEPS)
    trees = {place: graph.tree(place, steps) for place in set(places)}
    for place, (_, change) in zip(places, losses, strict=True):
        shown, change.more_dependents = trees[place]
        change.dependents = [
            Dependent(
                scrubber.text(address),
                scrubber.text(via) or change.address,
                depth,
                graph.actions[address],
            )
            for address, via, depth in shown
        ]


class _Graph:
    def __init__(self, plan: Plan) -> None:
        self.users = users_by_node(plan)
        self.actions = dict.fromkeys((each.address for each in plan.prior_resources()), "")
        for resource in plan.resource_changes or ():
            if not resource.deposed:
                self.actions[resource.address] = action_of(resource) or ""
        self.instances: defaultdict[Place, list[str]] = defaultdict(list)
        self.places_within: defaultdict[Place, list[Place]] = defaultdict(list)
        using = {user for users in self.users.values() for user in users}
        for address in self.actions:
            if without_keys(address) in using:
                self.instances[_place(address)].append(address)
        for node, scope in self.instances:
            for length in range(len(scope) + 1):
                self.places_within[node, scope[:length]].append((node, scope))

    def tree(self, root: Place, steps: int) -> tuple[list[tuple[str, str, int]], int]:
        """Address, parent and depth of the nearest dependents, and how many more were found."""
        children: defaultdict[str, list[str]] = defaultdict(list)
        room, more = MAX_SHOWN, 0
        for instances, via in islice(self._search(root), steps):
            shown = instances[: min(room, MAX_SHOWN_INSTANCES)]
            children[via].extend(shown)
            room -= len(shown)
            more += len(instances) - len(shown)
        return list(_reading_order(children, "", 1)), more

    def _search(self, root: Place) -> Iterator[tuple[Sequence[str], str]]:
        """Nearest first: each dependent's instances and what they hang from, one item a step."""
        seen = {root}
        pending = deque([(root, "")])
        while pending:
            place, via = pending.popleft()
            for user in self._users_of(place):
                instances: Sequence[str] = ()
                if user not in seen:
                    seen.add(user)
                    if instances := self.instances.get(user, ()):
                        pending.append((user, instances[0]))
                    else:
                        # A module's border adds no level to the tree.
                        pending.appendleft((user, via))
                yield instances, via

    def _users_of(self, place: Place) -> Iterator[Place]:
        node, scope = place
        for user in self.users.get(node, ()):
            shared = scope
            while shared and not user.startswith(without_keys("".join(shared))):
                shared = shared[:-1]
            yield from self.places_within.get((user, shared), [(user, shared)])


def _reading_order(
    children: dict[str, list[str]], via: str, depth: int
) -> Iterator[tuple[str, str, int]]:
    for address in children.get(via, ()):
        yield address, via, depth
        yield from _reading_order(children, address, depth + 1)


def _place(address: str) -> Place:
    scope: list[str] = []
    position = 0
    while step := _MODULE_STEP.match(address, position):
        scope.append(step[0])
        position = step.end()
    return without_keys(address), tuple(scope)
