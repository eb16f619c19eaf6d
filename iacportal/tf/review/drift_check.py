"""What a normal plan says about a stack: whether reality, or the code, has moved on."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import pairwise, takewhile
from typing import Literal

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, without_keys
from iacportal.tf.formats.provider_schema import Schemas
from iacportal.tf.masking.masks import Sensitive, marked_sides
from iacportal.tf.masking.secrets import Scrubber, learn_plan
from iacportal.tf.policy.findings import check_findings
from iacportal.tf.review.changes import Change, describe_resource, member
from iacportal.tf.review.drift import (
    Consequence,
    Path,
    configured_arguments,
    consequences,
    false_drift,
    real_drift,
)
from iacportal.tf.review.drift_advice import ignoring_hcl, keeping_hcl, quoted, unsettable_hcl
from iacportal.tf.review.hand_edits import is_computed
from iacportal.tf.review.unapplied import count_unapplied
from iacportal.tf.review.unkept_files import rewritten

EVIDENCE_FORMAT = 1

Outcome = Literal["in_sync", "informational", "unapplied", "assertion_failed", "drifted"]

# Older providers' schemas call these optional, yet the code cannot set them.
_NEVER_SET = ("id", "tags_all")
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
    # The `check` blocks and conditions that do not hold.
    failed_assertions: int = 0
    # What only looks like drift, by its scrubbed address, and why.
    false_drift: dict[str, str] = {}

    @property
    def outcome(self) -> Outcome:
        if self.drifted:
            return "drifted"
        if self.failed_assertions:
            return "assertion_failed"
        if self.unapplied:
            return "unapplied"
        return "informational" if self.informational else "in_sync"


def classify(
    plan: Plan,
    scrubber: Scrubber,
    *,
    unrefreshed: Callable[[], Plan | None] = lambda: None,
    schemas: Callable[[], Schemas] = Schemas,
) -> Verdict:
    """A resource has drifted if it changed outside, and the code would change it back.

    The two callables each cost a run of the engine, so they are called only where they matter.
    """
    learn_plan(scrubber, plan)
    found = list(consequences(plan, real_drift(plan)))
    drifted = [each for each in found if _is_contested(each)]
    arguments = configured_arguments(plan) if drifted else {}
    explained, unkept = false_drift(plan), rewritten(plan)
    renewing = {each.drift.resource.address for each in found if _renews_itself(each)}
    causes = {each.drift.resource.address for each in drifted}
    return Verdict(
        drifted=[_evidence(each, arguments, schemas, scrubber) for each in drifted],
        informational=len(found) - len(drifted) + len(explained.keys() | unkept),
        unapplied=count_unapplied(
            plan, causes=causes, recurring=renewing | unkept, unrefreshed=unrefreshed
        ),
        failed_assertions=len(list(check_findings(plan))),
        false_drift={scrubber.text(address): why for address, why in explained.items()},
    )


def _is_contested(found: Consequence) -> bool:
    if found.planned is None or found.drift.resource.deposed:
        return False
    return bool(found.undone) if found.drift.paths else "create" in found.planned.change.actions


def _renews_itself(found: Consequence) -> bool:
    """Such as a certificate near its end: only what the service changed forces a replacement."""
    forcing = found.planned.change.replace_paths if found.planned else None
    return bool(forcing) and all(path in found.drift.paths for path in forcing or ())


def _evidence(
    found: Consequence,
    configured: dict[str, dict[str, Json]],
    schemas: Callable[[], Schemas],
    scrubber: Scrubber,
) -> Evidence:
    resource = found.drift.resource
    change = describe_resource(resource, "update" if found.undone else "delete", scrubber)
    change.reason = f"It was {'changed' if found.undone else 'deleted'} outside the code."
    if not found.undone:
        return Evidence(change, [], _LOST.format(address=change.address))
    before, after = marked_sides(resource.change, resource.type)
    paths = [each for path in found.undone for each in _showable(path, before, after)]
    # The AWS provider repeats every tag in `tags_all`.
    paths = [p for p in paths if p[0] != "tags_all" or ["tags", *p[1:]] not in paths]
    schema = schemas().of(resource.provider_name, resource.type)
    given = configured.get(without_keys(resource.address), {})
    planned = found.planned or resource
    settable = [
        path
        for path in paths
        if path[0] in given
        or not (
            path[0] in _NEVER_SET
            or schema.is_read_only(str(path[0]))
            or is_computed(str(path[0]), planned, given)
        )
    ]
    attributes = list(dict.fromkeys(_attribute(path, scrubber) for path in settable or paths))
    if not settable:
        return Evidence(change, attributes, unsettable_hcl([each.path for each in attributes]))
    arguments = {str(path[0]): member(after, path[0]) for path in settable}
    keep = keeping_hcl(resource.type, resource.name, arguments, schema, scrubber)
    return Evidence(change, attributes, keep)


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
