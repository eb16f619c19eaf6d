"""What a normal plan says about a stack: whether reality, or the code, has moved on."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise, takewhile
from typing import Literal

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, without_keys
from iacportal.tf.masking.masks import Sensitive, marked_sides
from iacportal.tf.masking.secrets import Scrubber, learn_plan
from iacportal.tf.review.changes import ACTIONS, Change, action_of, describe_resource, member
from iacportal.tf.review.drift import Consequence, Path, consequences, real_drift
from iacportal.tf.review.drift_advice import ignoring_hcl, keeping_hcl, quoted

EVIDENCE_FORMAT = 1

Outcome = Literal["in_sync", "informational", "unapplied", "drifted"]

_LOST = (
    "# It was deleted. To leave it so, take it out of the code, with what refers to it:\n"
    "# delete its block, or take its key out of count or for_each.\n# {address}"
)


class Attribute(Struct, frozen=True):
    path: str  # Such as `tags["Owner"]` or `rule[0].port`.
    ignore_hcl: str


class Evidence(Struct):
    """One drifted resource, masked and scrubbed."""

    change: Change
    attributes: list[Attribute]  # Empty when the object is gone.
    keep_hcl: str


class Verdict(Struct):
    drifted: list[Evidence]
    # Counts: of differences that the code has no quarrel with, and of changes yet to be applied.
    informational: int
    unapplied: int

    @property
    def outcome(self) -> Outcome:
        if self.drifted:
            return "drifted"
        if self.unapplied:
            return "unapplied"
        return "informational" if self.informational else "in_sync"


def classify(plan: Plan, scrubber: Scrubber) -> Verdict:
    """A resource has drifted if it changed outside, and the code would change it back."""
    learn_plan(scrubber, plan)
    found = list(consequences(plan, real_drift(plan)))
    drifted = [each for each in found if _is_contested(each)]
    causes = [each for each in found if _is_contested(each) or _renews_itself(each)]
    return Verdict(
        drifted=[_evidence(each, scrubber) for each in drifted],
        informational=len(found) - len(drifted),
        unapplied=_count_unapplied(plan, {each.drift.resource.address for each in causes}),
    )


def _is_contested(found: Consequence) -> bool:
    if found.planned is None or found.drift.resource.deposed:
        return False
    return bool(found.undone) if found.drift.paths else "create" in found.planned.change.actions


def _renews_itself(found: Consequence) -> bool:
    """Such as a certificate near its end: only what the service changed forces a replacement."""
    forcing = found.planned.change.replace_paths if found.planned else None
    return bool(forcing) and all(path in found.drift.paths for path in forcing or ())


def _count_unapplied(plan: Plan, causes: set[str]) -> int:
    """The changes that are neither on one of the `causes` nor on what depends on them."""
    blocks = set(map(without_keys, causes))
    explained = causes | {
        each.address for each in plan.prior_resources() if blocks & set(each.depends_on or ())
    }
    resources = sum(
        action_of(each) not in (None, "read") and each.address not in explained
        for each in plan.resource_changes or ()
    )
    # An output follows the resources, so it tells of new code only if none of them differs.
    if resources or causes or real_drift(plan):
        return resources
    outputs = (plan.output_changes or {}).values()
    return sum(ACTIONS.get(each.actions, "update") is not None for each in outputs)


def _evidence(found: Consequence, scrubber: Scrubber) -> Evidence:
    resource = found.drift.resource
    change = describe_resource(resource, "update" if found.undone else "delete", scrubber)
    change.reason = f"It was {'changed' if found.undone else 'deleted'} outside the code."
    if not found.undone:
        return Evidence(change, [], _LOST.format(address=change.address))
    before, after = marked_sides(resource.change, resource.type)
    paths = [each for path in found.undone for each in _showable(path, before, after)]
    # The AWS provider repeats every tag in `tags_all`.
    paths = [p for p in paths if p[0] != "tags_all" or ["tags", *p[1:]] not in paths]
    attributes = dict.fromkeys(_attribute(path, scrubber) for path in paths)
    arguments = {str(path[0]): member(after, path[0]) for path in paths}
    keep = keeping_hcl(resource.type, resource.name, arguments, scrubber)
    return Evidence(change, list(attributes), keep)


def _showable(path: Path, before: Json, after: Json) -> Iterator[Path]:
    """Cut at a sensitive value, whose keys are secret too. Split if a whole map came or went."""
    for length in range(1, len(path) + 1):
        sides = [reduce(member, path[:length], side) for side in (before, after)]
        if any(isinstance(side, Sensitive) for side in sides):
            yield path[:length]
            return
    old, new = (reduce(member, path, side) for side in (before, after))
    if isinstance(whole := new if old is None else old, dict) and None in (old, new):
        yield from ([*path, key] for key in whole)
    elif path:
        yield path


def _attribute(path: Path, scrubber: Scrubber) -> Attribute:
    text = _traversal(path, scrubber)
    ignorable = list(takewhile(lambda step: isinstance(step, str), path))
    return Attribute(text, ignoring_hcl(text, _traversal(ignorable, scrubber)))


def _traversal(path: Path, scrubber: Scrubber) -> str:
    text = scrubber.text(str(path[0]))
    for previous, step in pairwise(path):
        if isinstance(step, int):
            text += f"[{step}]"
        elif isinstance(previous, int) and step.isidentifier():
            text += f".{scrubber.text(step)}"
        else:
            text += f"[{quoted(scrubber.text(step))}]"
    return text
