"""Files that a stack wrote where nothing is kept. Their providers report them as deleted."""

import posixpath
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, ResourceChange, members
from iacportal.tf.masking.masks import has_mark
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.changes import ACTIONS, member
from iacportal.tf.review.noise import essence

_PATH_ARGUMENTS = {
    "local_file": "filename",
    "local_sensitive_file": "filename",
    "archive_file": "output_path",
    "template_dir": "destination_dir",
}
_TRIGGERS = {"null_resource": "triggers", "terraform_data": "triggers_replace"}


def unkept(plan: Plan) -> set[str]:
    """The addresses whose drift is only that their file went with its folder."""
    return {each.address for each in plan.resource_drift or () if _is_unkept_file(each, plan)}


def rewritten(plan: Plan) -> set[str]:
    """The addresses whose planned change only makes such a file again, from the same code."""
    was = {
        e.address: e.change.before for e in plan.resource_drift or () if _is_unkept_file(e, plan)
    }
    return {
        each.address
        for each in plan.resource_changes or ()
        if (each.address in was and _is_as_it_was(each, was[each.address]))
        or _is_rebuild(each, plan)
    }


def unkept_findings(plan: Plan) -> Iterator[Finding]:
    """They name no path, which may be secret. The diff shows it."""
    files = unkept(plan)
    for each in plan.resource_changes or ():
        if (each.address in files and "create" in each.change.actions) or _is_rebuild(each, plan):
            files.discard(each.address)
            yield _notice(
                each.address,
                "so this plan writes it again. Nobody deleted it. If it is needed after the "
                "apply, put its content in an output or in storage.",
            )
    for address in sorted(files):
        yield _notice(address, "so the state is out of date about it. Nobody changed it.")


def _notice(address: str, ending: str) -> Finding:
    message = f"Its file is in a folder that is not kept from one run to the next, {ending}"
    return Finding("file-not-kept", "notice", address, message)


def _is_unkept_file(drifted: ResourceChange, plan: Plan) -> bool:
    action = ACTIONS.get(drifted.change.actions)
    if drifted.mode != "managed" or drifted.type not in _PATH_ARGUMENTS:
        return False
    # Only an archive is made anew by its refresh, which then reports other checksums.
    if action != "delete" and (action, drifted.type) != ("update", "archive_file"):
        return False
    path = member(drifted.change.before, _PATH_ARGUMENTS[drifted.type])
    if not _is_in_scratch(path, plan):
        return False
    # The local provider also calls an edited file deleted, and that edit is somebody's.
    return not (plan.origin.is_local and drifted.type.startswith("local_") and Path(path).exists())


def _is_in_scratch(path: Json, plan: Plan) -> bool:
    if not (path and isinstance(path, str)) or PureWindowsPath(path).drive:
        return False
    origin = plan.origin
    place = PurePosixPath(posixpath.normpath(posixpath.join(origin.cwd, path)))
    if place.is_absolute():
        is_kept = any(map(place.is_relative_to, origin.kept_folders))
        return not is_kept and any(map(place.is_relative_to, origin.scratch_folders))
    # Above the root module, only the folders of its modules are known to be in the checkout.
    calls = members(members(plan.configuration, "root_module"), "module_calls").values()
    sources = (str(member(call, "source")) for call in calls)
    return ".." not in place.parts or any(map(place.is_relative_to, sources))


def _is_as_it_was(planned: ResourceChange, was: Json) -> bool:
    change = planned.change
    if change.actions != ("create",) or not isinstance(change.after, dict):
        return False
    return all(
        has_mark(member(change.after_unknown, name)) or essence(value) == essence(member(was, name))
        for name, value in change.after.items()
    )


def _is_rebuild(planned: ResourceChange, plan: Plan) -> bool:
    """A build that is triggered by its package's name and age, as in the usual Lambda module.

    The name is a hash of the sources. The age is the present whenever the package is missing.
    """
    change = planned.change
    if planned.type not in _TRIGGERS or ACTIONS.get(change.actions) != "replace":
        return False
    if planned.action_reason not in (None, "replace_because_cannot_update"):
        return False
    old, new = (members(side, _TRIGGERS[planned.type]) for side in (change.before, change.after))
    return (
        old.keys() == new.keys() == {"filename", "timestamp"}
        and old["filename"] == new["filename"]
        and all(str(side["timestamp"]).isdigit() for side in (old, new))
        and _is_in_scratch(new["filename"], plan)
        and not (plan.origin.is_local and Path(new["filename"]).exists())
    )
