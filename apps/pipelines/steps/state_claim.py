"""Whether the state that a job has reached is its own stack's."""

from functools import cache

from apps.inventory.models import Inventory
from apps.pipelines.steps.engine import StackEngine, revision_of
from apps.stacks.models import Stack
from apps.states.claims import shared_state_problem, state_claim
from iacportal.tf.formats.state import parse_state
from iacportal.tf.language.backends import InitialisedBackend
from iacportal.tf.language.state_location import state_location


def claim_own_backend(engine: StackEngine, backend: InitialisedBackend) -> str:
    """Returns what is wrong, or nothing. The run has its address, and its workspace is selected."""
    run = engine.context.run

    @cache
    def lineage() -> str:
        pulled = engine.pull_state()
        return revision_of(parse_state(pulled) if pulled else None).lineage

    def holds_state_of(other: Stack) -> bool:
        known = Inventory.objects.filter(stack=other).exclude(lineage="").first()
        return known is not None and known.lineage == lineage()

    location = state_location(backend, engine.env, run.stack.workspace)
    owner = state_claim(run, location, holds_state_of=holds_state_of)
    return shared_state_problem(run.stack, owner) if owner else ""
