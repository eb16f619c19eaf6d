"""One entry of a plan, described for people: what happens, why, and the masked difference."""

from typing import Literal

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import ResourceChange, ValueChange, without_keys
from iacportal.tf.masking.masks import Sensitive, marked_sides
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.policy.findings import Level
from iacportal.tf.review.diff import Row, diff_attributes, diff_value

Action = Literal["replace", "delete", "forget", "update", "create", "import", "move", "read"]

DESTRUCTIVE = ("replace", "delete")

# None stands for the actions that leave nothing to review.
ACTIONS: dict[tuple[str, ...], Action | None] = {
    ("no-op",): None,
    ("open",): None,
    ("create",): "create",
    ("read",): "read",
    ("update",): "update",
    ("delete",): "delete",
    ("forget",): "forget",
    ("delete", "create"): "replace",
    ("create", "delete"): "replace",
    ("create", "forget"): "replace",
    ("forget", "create"): "replace",
}
_REASONS = {
    "replace_because_tainted": "It is tainted: an earlier apply failed part-way, or it was marked.",
    "replace_because_cannot_update": "The provider cannot make this change in place.",
    "replace_by_request": "The replacement was asked for with this plan.",
    "replace_by_triggers": "Something in its replace_triggered_by list changes.",
    "delete_because_no_resource_config": "It is no longer in the configuration.",
    "delete_because_wrong_repetition": "It switched between count, for_each and neither.",
    "delete_because_count_index": "Its index is beyond the new count.",
    "delete_because_each_key": "Its key is no longer in for_each.",
    "delete_because_no_module": "Its module is no longer in the configuration.",
    "delete_because_no_move_target": "It was moved to an address that is not in the configuration.",
    "delete_because_enabled_false": "Its enabled argument is now false.",
    "forgot_because_lifecycle_destroy_in_config": "Its lifecycle block has destroy = false.",
    "forgot_because_lifecycle_destroy_in_state": "It was last applied with destroy = false.",
    "read_because_config_unknown": "Its arguments are only known during the apply.",
    "read_because_dependency_pending": "It depends on something that this plan changes.",
    "read_because_check_nested": "A check block reads it again after the apply.",
}


class Dependent(Struct, frozen=True, gc=False):
    address: str
    via: str  # The address that it hangs from.
    depth: int  # 1 for a direct dependent.
    action: str  # Empty if the plan leaves it alone.


class Change(Struct, omit_defaults=True, gc=False):
    """Address and deposed key identify a change, unless a secret was scrubbed from the address."""

    address: str
    action: Action
    type: str = ""
    name: str = ""
    module: str = ""
    mode: str = "managed"  # Or "data", or "output".
    provider: str = ""
    deposed: str = ""
    reason: str = ""
    previous_address: str = ""
    importing: bool = False
    import_id: str = ""
    create_first: bool = False  # A replacement that makes the new object before the old one goes.
    replace_paths: list[str] = []
    level: Level | Literal[""] = ""  # Of its worst finding.
    rules: list[str] = []
    fold: str = ""  # Shared by changes that do the same, which `headline` then sums up.
    headline: str = ""
    fingerprint: str = ""  # A keyed hash of the real values, hidden ones included.
    dependents: list[Dependent] = []
    more_dependents: int = 0
    rows: list[Row] = []
    fold_note: str = ""  # In what the members of its fold may differ.
    odd: str = ""  # How it departs from most of its peers.


def action_of(resource: ResourceChange) -> Action | None:
    """An action that is not known is shown as an update, never left out."""
    if action := ACTIONS.get(resource.change.actions or ("no-op",), "update"):
        return action
    if resource.change.importing is not None:
        return "import"
    return "move" if resource.is_moved else None


def describe_resource(
    resource: ResourceChange, action: Action, scrubber: Scrubber, *, destroy: bool = False
) -> Change:
    change, scrub = resource.change, scrubber.text
    before, after = marked_sides(change, resource.type)
    if action == "forget":
        after = before
    paths = change.replace_paths or ()
    forcing = list(dict.fromkeys(path_text(path, before, after, scrubber) for path in paths))
    return Change(
        address=scrub(resource.address),
        action=action,
        type=resource.type,
        name=without_keys(resource.name),
        module=scrub(resource.module_address or ""),
        mode=resource.mode,
        provider=resource.provider_name or "",
        deposed=resource.deposed or "",
        reason=_reason(resource, action, forcing, destroy, scrubber),
        previous_address=scrub(resource.previous_address or "") if resource.is_moved else "",
        importing=change.importing is not None,
        import_id=scrub(str((change.importing or {}).get("id", ""))),
        create_first=action == "replace" and change.actions[0] == "create",
        replace_paths=forcing,
        # In an update, a value that becomes unknown is the change itself.
        rows=diff_attributes(before, after, scrubber, paths, is_new=action != "update"),
    )


def describe_output(
    name: str, change: ValueChange, scrubber: Scrubber, *, sensitive: bool
) -> Change | None:
    action = ACTIONS.get(change.actions, "update")
    if action is None:
        return None
    before, after = marked_sides(change)
    if sensitive:
        # Older plans say so in the configuration only.
        before, after = (
            side if side is None or isinstance(side, Sensitive) else Sensitive(side)
            for side in (before, after)
        )
    rows = diff_value(name, before, after, scrubber)
    return Change(f"output.{name}", action, name=name, mode="output", rows=rows)


def path_text(path: list[Json], before: Json, after: Json, scrubber: Scrubber) -> str:
    """A path such as `rule[0].port`. It ends at a sensitive value, whose keys are secret too."""
    text, sides = "", [before, after]
    for step in path:
        if any(isinstance(side, Sensitive) for side in sides):
            break
        text += f".{scrubber.text(step)}" if isinstance(step, str) else f"[{_index(step)}]"
        sides = [member(side, step) for side in sides]
    return text.removeprefix(".") or "(all attributes)"


def member(value: Json, step: Json) -> Json:
    if isinstance(value, dict) and isinstance(step, str):
        return value.get(step)
    if isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
        return value[step]
    return None


def _index(step: Json) -> str:
    # A member of a set is named by its whole value, which may be secret.
    return str(step) if isinstance(step, int) else "…"


def _reason(
    resource: ResourceChange, action: Action, forcing: list[str], destroy: bool, scrubber: Scrubber
) -> str:
    actions, code = resource.change.actions, resource.action_reason or ""
    if actions and actions not in ACTIONS:
        return scrubber.text(f"The engine plans an unfamiliar action: {', '.join(actions)}.")
    if action == "forget":
        return "It leaves the state. The real object stays, and is no longer managed."
    if resource.deposed:
        return "It is the old object, left over from a replacement that did not finish."
    if action == "delete" and destroy:
        return "This plan destroys the whole stack."
    if action == "import":
        return "It exists already, and is taken into the state as it is."
    if action == "move":
        return "Only its address in the state changes."
    reason = _REASONS.get(code, scrubber.text(code.replace("_", " ")))
    if forcing and code in ("", "replace_because_cannot_update"):
        reason = f"{', '.join(forcing)} cannot be changed in place."
    if "forget" in actions:
        reason += " The old object stays, and is no longer managed."
    return reason.strip()
