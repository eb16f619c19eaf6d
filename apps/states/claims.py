"""One stack for each state. Otherwise a stack with a small quorum could rewrite another's."""

from collections.abc import Callable
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from apps.core import keys
from apps.runs.models import Run
from apps.stacks.models import ScopedGrant, Stack
from apps.states.models import StateClaim
from iacportal.tf.language.state_location import StateLocation


def state_claim(
    run: Run, location: StateLocation, *, holds_state_of: Callable[[Stack], bool]
) -> Stack | None:
    """Note where a run has found its state. Returns the other stack that it belongs to, if any.

    `holds_state_of` settles it where the settings name the same object, but not the same server.
    """
    stack, own = run.stack, _claim_of(run, location)
    # A preview runs unreviewed code, which could point at any state.
    if not run.traits.is_untrusted:
        own.save()
    # The digests are empty until a stack's first job after the upgrade that brought them.
    alike = Q(name_digest=own.name_digest) | Q(name_digest="", address=own.address)
    claims = [own]
    for other in StateClaim.objects.filter(alike).exclude(stack=stack).select_related("stack"):
        is_one_server = bool(own.server_digest) and own.server_digest == other.server_digest
        if not (is_one_server or holds_state_of(other.stack)):
            continue
        if not other.stack.archived_at:
            claims.append(other)
        elif not run.traits.is_untrusted:
            other.delete()  # If that stack is restored, it comes second.
    first = min(claims, key=_rank) if len(claims) > 1 else own
    return None if first is own else first.stack


def state_claim_drop(run: Run) -> None:
    if not run.traits.is_untrusted:
        StateClaim.objects.filter(stack=run.stack).delete()


def shared_state_problem(stack: Stack, owner: Stack) -> str:
    """It is stored for all of `stack`'s viewers, so it names `owner` only if they all see that."""
    narrower = Q(stack=stack)
    if stack.environment_id != owner.environment_id:
        narrower |= Q(environment=stack.environment_id)
    is_hidden = ScopedGrant.objects.filter(narrower).exists()
    return (
        f"This state belongs to another stack{'' if is_hidden else f', {owner.slug}'}. Give this "
        "stack a workspace or backend settings of its own, or have the other one archived."
    )


def _claim_of(run: Run, location: StateLocation) -> StateClaim:
    claim = StateClaim.objects.filter(stack=run.stack).first() or StateClaim(stack=run.stack)
    name, server = keys.sha256(location.name), location.server and keys.sha256(location.server)
    is_same = (claim.name_digest, claim.server_digest) == (name, server)
    if not (is_same or (not claim.name_digest and claim.address == run.state_address)):
        claim.since = timezone.now()
    claim.address, claim.name_digest, claim.server_digest = run.state_address, name, server
    return claim


def _rank(claim: StateClaim) -> tuple[bool, int, datetime]:
    """A stack that has applied there, then the one with the larger quorum, then the earlier.

    Applies from before it left, or gave way by being archived, do not count.
    """
    stack = claim.stack
    applies = stack.jobs.filter(apply_started_at__gte=claim.since, run__state_address=claim.address)
    return not applies.exists(), -stack.environment.required_approvals, claim.since
