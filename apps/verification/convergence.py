"""What a plan that is made right after an apply would still change."""

from itertools import islice

from apps.core.text import storable
from apps.verification.report import Convergence, Unsettled
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, ResourceChange
from iacportal.tf.masking.masks import marked_sides
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.changes import Action, action_of, describe_resource, path_text
from iacportal.tf.review.drift import real_drift
from iacportal.tf.review.unkept_files import rewritten

MAX_NAMED = 100
MAX_ATTRIBUTES = 20


def convergence_of(plan: Plan, scrubber: Scrubber) -> Convergence:
    """Drift that the plan only records does not count, nor do reads, outputs or unkept files."""
    files = rewritten(plan)
    unsettled = [
        (resource, action)
        for resource in plan.resource_changes or ()
        if (action := action_of(resource)) and action != "read" and resource.address not in files
        if action != "update" or _changing_paths(resource)
    ]
    outputs = (
        n for n, change in (plan.output_changes or {}).items() if change.actions != ("no-op",)
    )
    return Convergence(
        count=len(unsettled),
        unsettled=[_describe(*each, scrubber) for each in unsettled[:MAX_NAMED]],
        changing_outputs=list(islice(outputs, MAX_NAMED)),
    )


def _describe(resource: ResourceChange, action: Action, scrubber: Scrubber) -> Unsettled:
    change = describe_resource(resource, action, scrubber)
    attributes = change.replace_paths
    if action == "update":
        before, after = marked_sides(resource.change, resource.type)
        attributes = [path_text(p, before, after, scrubber) for p in _changing_paths(resource)]
    named = list(dict.fromkeys(map(storable, attributes)))[:MAX_ATTRIBUTES]
    reason = "" if named else storable(change.reason)
    return Unsettled(storable(change.address), action, named, reason)


def _changing_paths(resource: ResourceChange) -> list[list[Json]]:
    """What is noise between two refreshes is noise between the two sides of an update."""
    differences = real_drift(Plan(resource_drift=[resource]))
    paths: list[list[Json]] = [[*path] for each in differences for path in each.paths]
    unknown = resource.change.after_unknown
    if isinstance(unknown, dict):
        differing = {path[0] for path in paths if path}
        paths += [[n] for n, mark in unknown.items() if n not in differing and _is_marked(mark)]
    return paths


def _is_marked(mark: Json) -> bool:
    if isinstance(mark, dict | list):
        return any(map(_is_marked, mark.values() if isinstance(mark, dict) else mark))
    return mark is True
