"""Addresses to replace or target that name nothing. The engines pass over them in silence."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from iacportal.tf.formats.plan import INSTANCE_KEY, Plan, without_keys

_STEP = re.compile(r'\[\s*(\d+|"(?:[^"\\]|\\.)*")\s*\]|([^\s.\[\]]+)')
_NAMED = 5
_SUGGESTED = 3


def unmatched_problem(plan: Plan, *, replace: Sequence[str], targets: Sequence[str]) -> str:
    """Empty if each address to replace is an instance in the plan, and each target covers one."""
    if not (replace or targets):
        return ""
    planned = {each.address for each in plan.resource_changes or ()}
    known = planned | {each.address for each in plan.prior_resources()}
    known |= {each.address for each in plan.resource_drift or ()}
    known |= {each.previous_address or "" for each in plan.resource_changes or ()} - {""}
    problems = [
        *(
            f"The target `{address}` matches no resource of this stack."
            + _hint(address, known | _declared(plan))
            for address in targets
            if not _covers_any(address, planned, known)
        ),
        *(
            f"The address to replace `{address}` matches no resource instance in this plan."
            + _hint(address, planned)
            for address in replace
            if "".join(_steps(address))[1:] not in planned
        ),
    ]
    more = len(problems) - _NAMED
    return " ".join([*problems[:_NAMED], *([f"{more} more match nothing."] if more > 0 else [])])


def _steps(address: str) -> list[str]:
    """As the engine would write them. It also takes spaces, `.0` for `[0]`, and `resource.`."""
    return [
        f"[{key or name}]" if key or name.isdecimal() else f".{name}"
        for key, name in _STEP.findall(address.removeprefix("resource."))
    ]


def _covers_any(target: str, planned: Collection[str], known: Collection[str]) -> bool:
    """A module covers all that is in it, and a last name without a key covers every key."""
    steps, end = [re.escape(step) for step in _steps(target)], r"(?:$|[.\[])"
    exactly = re.compile("".join(steps) + end)
    # Whether a module's key may be left out further up is the engine's to say, by planning it.
    loosely = re.compile(f"(?:{INSTANCE_KEY.pattern})?".join(steps) + end)
    return any(exactly.match(f".{each}") for each in known) or any(
        loosely.match(f".{each}") for each in planned
    )


def _declared(plan: Plan) -> set[str]:
    """A targeted plan says nothing else of resources that are yet to be made."""
    return {
        f"{prefix}{resource['address']}"
        for prefix, module in plan.configured_modules()
        if isinstance(resources := module.get("resources"), list)
        for resource in resources
        if isinstance(resource, dict) and "address" in resource
    }


def _hint(address: str, known: Collection[str]) -> str:
    known = set(known) - {address}
    bare = f".{without_keys(address)}"
    # Most often only a key or the module is missing, which makes too long a difference.
    alike = sorted(each for each in known if f".{without_keys(each)}".endswith(bare))
    close = alike[:_SUGGESTED] or get_close_matches(address, known, n=1, cutoff=0.8)
    return f" Did you mean {' or '.join(f'`{each}`' for each in close)}?" if close else ""
