"""Telling changes made outside the engine from the noise that every refresh reports."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from typing import Literal

from msgspec import Struct, structs

from iacportal.phrases import first_few
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, ResourceChange, members, without_keys
from iacportal.tf.masking.masks import marked_sides, same
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.attachments.accounts import Accounts
from iacportal.tf.review.changes import ACTIONS, member, path_text
from iacportal.tf.review.noise import Path as Path
from iacportal.tf.review.noise import essence, without_noise
from iacportal.tf.review.unkept_files import unkept, unkept_findings

Excuse = Literal["not_kept", "own_resource"]

# A plan carries no schema, so attributes that a service maintains itself are known by name.
_SELF_CHANGING = re.compile(
    r"""etag|fingerprint|label_fingerprint|generation|resource_version|ready_for_renewal
    |latest_restorable_time|earliest_restore_date|last_modified(_time|_date)?|last_updated?(_time)?
    |(updated|modified|pushed)_(at|on)|update_time|last_(used|accessed|rotated)(_date|_time|_at)?
    |number_of_mount_targets|size_in_bytes|num_(rows|bytes|long_term_bytes)|attachment_count
    |available_ip_address_count|rule_tuple_count""",
    re.VERBOSE,
)


class Drift(Struct):
    resource: ResourceChange  # With the noise taken out of `after`.
    paths: list[Path]  # Empty when the object is gone.


def real_drift(plan: Plan) -> list[Drift]:
    """Without noise, files that are not kept, and what the stack's own attachments did."""
    files, accounts = unkept(plan), Accounts(plan)
    left = (accounts.of(each).resource for each in _drifted(plan) if each.address not in files)
    return [drift for each in left if (drift := _drift_of(each))]


def false_drift(plan: Plan) -> dict[str, Excuse]:
    """The resources that look drifted, though nobody has touched them."""
    files = unkept(plan)
    # What the service maintains, such as a fingerprint, may have changed along with the rest.
    found = consequences(plan, real_drift(plan))
    real = {each.drift.resource.address for each in found if each.by_hand or not each.drift.paths}
    accounts = Accounts(plan)
    own = {e.address for e in _drifted(plan) if accounts.of(e).resource.change != e.change}
    excuses: dict[str, Excuse] = dict.fromkeys(sorted(own - real), "own_resource")
    return excuses | dict.fromkeys(sorted(files), "not_kept")


def _drifted(plan: Plan) -> Iterator[ResourceChange]:
    for resource in plan.resource_drift or ():
        if resource.mode == "managed" and ACTIONS.get(resource.change.actions, "update"):
            yield resource


def _drift_of(resource: ResourceChange) -> Drift | None:
    change = resource.change
    if change.actions == ("delete",) or change.before is None or change.after is None:
        return Drift(resource, [])
    paths: list[Path] = []
    quiet = structs.replace(change, after=without_noise(change.before, change.after, [], paths))
    return Drift(structs.replace(resource, change=quiet), paths) if paths else None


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
    arguments = configured_arguments(plan)
    for drift in drifts:
        address = drift.resource.address
        configured = arguments.get(without_keys(address), {})
        by_hand = [path for path in drift.paths if not _is_self_changing(path, configured)]
        resource = planned.get((address, drift.resource.deposed))
        yield Consequence(drift, resource, by_hand, _undone(by_hand, resource))


def drift_findings(plan: Plan, drifts: list[Drift], scrubber: Scrubber) -> Iterator[Finding]:
    yield from unkept_findings(plan)
    yield from _conflict_findings(plan)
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


def _conflict_findings(plan: Plan) -> Iterator[Finding]:
    accounts = Accounts(plan)
    for resource in _drifted(plan):
        if conflicts := accounts.of(resource).conflicts:
            attributes = _listed([each.attribute for each in conflicts])
            children = _listed([each.child for each in conflicts])
            yield Finding(
                "managed-twice",
                "review",
                resource.address,
                f"This plan takes out of {attributes} what the stack itself put there with "
                f"{children}, and the next plan will put it back. Manage it in one place: take "
                "one of the two out of the code, or add the attribute to ignore_changes.",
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
        if not same(essence(reduce(member, steps, before)), essence(reduce(member, steps, after))):
            undone.append(path)
    return undone


def _named(drift: Drift, paths: list[Path], scrubber: Scrubber) -> str:
    before, after = marked_sides(drift.resource.change, drift.resource.type)
    return _listed([path_text(path, before, after, scrubber) for path in paths])


def _listed(names: list[str]) -> str:
    return first_few(list(dict.fromkeys(names)))


def configured_arguments(plan: Plan) -> dict[str, dict[str, Json]]:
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
