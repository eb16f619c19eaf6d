"""Keyed fingerprints of a plan's inputs. A plan is stale when one of them differs."""

from collections import Counter
from collections.abc import Callable, Sequence

from apps.approvals.unfingerprinted import secrets_changed_since
from apps.audit.models import Event
from apps.core import keys
from apps.credentials.identities import identity_of
from apps.plans.manifest import Manifest
from apps.policies.policy import Policy
from apps.stacks.models import Stack, Variable
from apps.states.versions import shared_outputs
from iacportal.pools import DEFAULT_POOL
from iacportal.tf.formats.state import parse_state

LABELS = {
    "variables": "the stack's variables",
    "secrets": "a secret environment variable",
    "settings": "the stack's settings",
    "policy": "the policy or an exemption",
    "upstreams": "the outputs of an upstream stack",
    "identity": "the stack's cloud identity",
    "pool": "the environment's worker pool",
    "commands": "the stack's commands before or after a plan",
    "promotion": "the stack that it is promoted from",
    "documentation": "the stack's documentation patterns",
}

_SETTINGS = (
    "branch",
    "path",
    "engine",
    "engine_version",
    "workspace",
    "var_files",
    "backend_files",
    "watch_paths",
    "state_mode",
)
_IDENTITY = ("aws_method", "plan_role", "apply_role", "expected_account", "token_audience")


def outputs_of(upstream: Stack) -> dict[str, object]:
    shared = shared_outputs(upstream)
    outputs = parse_state(shared).outputs if shared else {}
    return {name: output.value for name, output in outputs.items()}


def fingerprints_of(
    stack: Stack,
    variables: Sequence[Variable],
    policy: Policy,
    outputs: Callable[[Stack], dict[str, object]] = outputs_of,
) -> dict[str, str]:
    fingerprints = {
        "variables": keys.fingerprint(sorted(map(_variable, variables))),
        "settings": keys.fingerprint(
            [stack.repository.url, *(getattr(stack, name) for name in _SETTINGS)]
        ),
        "policy": keys.fingerprint(policy.described()),
        "upstreams": keys.fingerprint({u.slug: outputs(u) for u in stack.upstreams.all()}),
    }
    if secrets := sorted(_secret(each) for each in variables if each.may_rotate):
        fingerprints["secrets"] = keys.fingerprint(secrets)
    if (identity := identity_of(stack)).is_configured:
        fingerprints["identity"] = keys.fingerprint([getattr(identity, n) for n in _IDENTITY])
    # Another pool's hosts have other credentials.
    if (pool := stack.environment.worker_pool) != DEFAULT_POOL:
        fingerprints["pool"] = keys.fingerprint(pool)
    if stack.before_plan or stack.after_plan:
        fingerprints["commands"] = keys.fingerprint([stack.before_plan, stack.after_plan])
    if stack.promoted_from_id:
        fingerprints["promotion"] = keys.fingerprint(stack.promoted_from_id)
    if stack.documentation_paths:
        fingerprints["documentation"] = keys.fingerprint(stack.documentation_paths)
    return fingerprints


def inputs_changed_since(manifest: Manifest, current: dict[str, str]) -> list[str]:
    recorded = manifest.fingerprints
    changed = [name for name in LABELS if recorded.get(name) != current.get(name)]
    if "secrets" in changed:
        is_implied = "variables" in changed
        if is_implied or ("secrets" not in recorded and not secrets_changed_since(manifest)):
            changed.remove("secrets")
    labels = dict(LABELS)
    if "upstreams" in changed and _upstreams_differ(manifest):
        labels["upstreams"] = "the stack's dependencies"
    return [labels[name] for name in changed]


def _upstreams_differ(manifest: Manifest) -> bool:
    """One fingerprint covers both which they are and their outputs, so the audit log must tell."""
    begun = Event.objects.filter(run_id=manifest.run, action="run.planning").values("sequence")[:1]
    edits = Event.objects.filter(
        stack=manifest.stack,
        action__in=("dependency.added", "dependency.removed"),
        sequence__gt=begun,
    )
    # Adding and removing one stack alternate, so an even count undoes itself.
    return any(count % 2 for count in Counter(e.details["upstream"] for e in edits).values())


def _variable(variable: Variable) -> tuple[str, str, str, bool, bool, str]:
    """Sealed plans hold fingerprints of exactly this, so `_secret` has the values it omits."""
    value = "" if variable.may_rotate else variable.value
    return variable.kind, variable.name, variable.phase, variable.hcl, variable.may_rotate, value


def _secret(variable: Variable) -> tuple[str, str, bool, str]:
    # `rotates` counts too, so setting it after the plan makes that plan stale.
    value = "" if variable.rotates else variable.value
    return variable.name, variable.phase, variable.rotates, value
