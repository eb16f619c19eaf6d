"""Telling changes made outside the engine from the noise that every refresh reports."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile

from msgspec import Struct, structs

from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.formats.plan import Plan, ResourceChange, members, without_keys
from iacportal.tf.masking.masks import fingerprint, marked_sides, same
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.changes import ACTIONS, member, path_text

Path = list[str | int]

# A plan carries no schema, so attributes that a service maintains itself are known by name.
_SELF_CHANGING = re.compile(
    r"""etag|fingerprint|label_fingerprint|generation|resource_version|ready_for_renewal
    |latest_restorable_time|earliest_restore_date|last_modified(_time|_date)?|last_updated?(_time)?
    |(updated|modified|pushed)_(at|on)|update_time|last_(used|accessed|rotated)(_date|_time|_at)?
    |number_of_mount_targets|size_in_bytes|num_(rows|bytes|long_term_bytes)|attachment_count
    |available_ip_address_count""",
    re.VERBOSE,
)
_MAX_NAMED = 5


class Drift(Struct):
    resource: ResourceChange  # With the noise taken out of `after`.
    paths: list[Path]  # Empty when the object is gone.


def real_drift(plan: Plan) -> list[Drift]:
    found = []
    for resource in plan.resource_drift or ():
        change = resource.change
        if resource.mode != "managed" or ACTIONS.get(change.actions, "update") is None:
            continue
        if change.actions == ("delete",) or change.before is None or change.after is None:
            found.append(Drift(resource, []))
            continue
        paths: list[Path] = []
        after = _without_noise(change.before, change.after, [], paths)
        if paths:
            quiet = structs.replace(change, after=after)
            found.append(Drift(structs.replace(resource, change=quiet), paths))
    return found


class Consequence(Struct):
    """What a plan does about one resource's drift."""

    drift: Drift
    planned: ResourceChange | None
    by_hand: list[Path]  # The paths that the service does not maintain itself.
    undone: list[Path]  # Those of them that the plan sets back.


def consequences(plan: Plan, drifts: list[Drift]) -> Iterator[Consequence]:
    if not drifts:
        return
    planned = {(each.address, each.deposed): each for each in plan.resource_changes or ()}
    arguments = _configured_arguments(plan)
    for drift in drifts:
        address = drift.resource.address
        configured = arguments.get(without_keys(address), {})
        by_hand = [path for path in drift.paths if not _is_self_changing(path, configured)]
        resource = planned.get((address, drift.resource.deposed))
        yield Consequence(drift, resource, by_hand, _undone(by_hand, resource))


def drift_findings(plan: Plan, drifts: list[Drift], scrubber: Scrubber) -> Iterator[Finding]:
    for each in consequences(plan, drifts):
        drift, by_hand, address = each.drift, each.by_hand, each.drift.resource.address
        if not drift.paths:
            yield _deletion_finding(address, each.planned)
        elif not by_hand:
            yield Finding(
                "drift-computed",
                "notice",
                address,
                f"The service itself changed {_named(drift, drift.paths, scrubber)}. "
                "Nobody sets that by hand, so nothing needs doing.",
            )
        elif undone := each.undone:
            yield Finding(
                "drift-overwritten",
                "review",
                address,
                f"Someone changed {_named(drift, undone, scrubber)} outside the code, and this "
                "plan undoes that. It may have been an urgent fix: find out who made it and why. "
                "To keep it, put it in the code and plan again.",
            )
        else:
            yield Finding(
                "drift",
                "review",
                address,
                f"Someone changed {_named(drift, by_hand, scrubber)} outside the code. This plan "
                "leaves that as it is and records it in the state. Check that it was intended.",
            )


def _deletion_finding(address: str, planned: ResourceChange | None) -> Finding:
    if planned and "create" in planned.change.actions:
        return Finding(
            "drift-overwritten",
            "review",
            address,
            "It was deleted outside the code, and this plan creates it again, without whatever "
            "it held. Find out who deleted it and why. If it should stay gone, remove it from "
            "the code and plan again.",
        )
    return Finding(
        "drift",
        "review",
        address,
        "It was deleted outside the code, and this plan drops it from the state. "
        "Check that this was intended and that nothing still needs it.",
    )


def _undone(paths: list[Path], planned: ResourceChange | None) -> list[Path]:
    action = ACTIONS.get(planned.change.actions) if planned else None
    if planned is None or action != "update":
        return paths if action in ("replace", "delete") else []
    # Masks of sensitivity are left out, as they would stop the walk down a path.
    unmasked = structs.replace(planned.change, before_sensitive=None, after_sensitive=None)
    before, after = marked_sides(unmasked)
    undone = []
    for path in paths:
        # Positions in a list can shift, so the list is compared as a whole.
        steps = list(takewhile(lambda step: isinstance(step, str), path))
        if not same(
            _essence(reduce(member, steps, before)), _essence(reduce(member, steps, after))
        ):
            undone.append(path)
    return undone


def _named(drift: Drift, paths: list[Path], scrubber: Scrubber) -> str:
    before, after = marked_sides(drift.resource.change, drift.resource.type)
    names = list(dict.fromkeys(path_text(path, before, after, scrubber) for path in paths))
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _configured_arguments(plan: Plan) -> dict[str, dict[str, Json]]:
    return {
        f"{prefix}{resource.get('address')}": members(resource, "expressions")
        for prefix, module in plan.configured_modules()
        if isinstance(module.get("resources"), list)
        for resource in module["resources"]
        if isinstance(resource, dict)
    }


def _is_self_changing(path: Path, configured: dict[str, Json]) -> bool:
    if not path or not _SELF_CHANGING.fullmatch(str(path[-1])):
        return False
    # A block's attribute follows an index. Any other nested name is a map key, such as a tag.
    return path[0] not in configured if len(path) == 1 else isinstance(path[-2], int)


def _without_noise(before: Json, after: Json, path: Path, real: list[Path]) -> Json:
    """`after`, with each meaningless difference put back. The others are listed in `real`."""
    if same(before, after):
        return before
    if isinstance(before, dict) and isinstance(after, dict):
        return {
            key: _without_noise(before.get(key), after.get(key), [*path, key], real)
            for key in sorted(before.keys() | after.keys())
        }
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return [
            _without_noise(one, other, [*path, index], real)
            for index, (one, other) in enumerate(zip(before, after, strict=True))
        ]
    if same(_essence(before), _essence(after)) and not _is_new_label(path, before, after):
        return before
    real.append(path)
    return after


def _is_new_label(path: Path, before: Json, after: Json) -> bool:
    """A tag with an empty value is still a tag that somebody added or removed."""
    return len(path) == 2 and path[0] in ("tags", "labels") and None in (before, after)


def _essence(value: Json) -> Json:
    """A value with null and empty made alike, and JSON text reduced to what it means."""
    if isinstance(value, str) and (document := embedded_json(value)) is not None:
        is_policy = isinstance(document, dict) and "Statement" in document
        return (_unordered(document) if is_policy else document) or None
    return None if value in ("", [], {}) else value


def _unordered(value: Json) -> Json:
    """In an access policy, order means nothing and one item equals a list of one."""
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    if isinstance(value, list):
        items = sorted(map(_unordered, value), key=fingerprint)
        return items[0] if len(items) == 1 else items
    return value
