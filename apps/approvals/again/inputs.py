"""A plan's inputs one by one, so that two plans can say by name in which they differ."""

from collections import defaultdict
from collections.abc import Sequence

from apps.approvals.fingerprints import outputs_of
from apps.core import keys
from apps.stacks.models import Stack, Variable

SETTINGS = (
    *("branch", "path", "engine", "engine_version", "workspace", "var_files", "backend_files"),
    *("watch_paths", "documentation_paths", "state_mode", "before_plan", "after_plan"),
)


def inputs_of(stack: Stack, variables: Sequence[Variable]) -> dict[str, str]:
    """Keyed fingerprints, by `KIND:NAME`. An upstream goes by its ID, as not all may see it."""
    values: defaultdict[str, list[object]] = defaultdict(list)
    for each in sorted(variables, key=lambda each: each.phase):
        value = "" if each.may_rotate and each.rotates else each.value
        facts = [each.phase, each.hcl, each.secret, each.rotates, value]
        values[f"{each.kind}:{each.name}"].append(facts)
    values["setting:repository"].append(stack.repository.url)
    for name in SETTINGS:
        values[f"setting:{name}"].append(getattr(stack, name))
    for upstream in stack.upstreams.all():
        for name, output in outputs_of(upstream).items():
            values[f"upstream:{upstream.pk}:{name}"].append(output)
    # With the stack and the name in it, two of these cannot tell that a secret is used twice.
    return {name: keys.fingerprint([stack.pk, name, each])[:32] for name, each in values.items()}
