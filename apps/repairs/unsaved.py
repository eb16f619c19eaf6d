"""Objects that an apply created, and that no state records because the apply broke off."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from apps.core import keys
from apps.plans.models import Change
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.states.recovery import broken_applies, rescued_state_of
from apps.states.versions import versions_of
from iacportal.tf.errors import TfError
from iacportal.tf.formats.state import Instance, State, parse_state
from iacportal.tf.masking.scrubber import HIDDEN
from iacportal.tf.states.surgery import import_block

_MAKES_AN_OBJECT = ("create", "replace")


@dataclass(frozen=True)
class Unsaved:
    run_id: int
    address: str
    is_replacement: bool
    # Empty if the engine gave none, or if it could hold a secret.
    id: str

    @property
    def import_block(self) -> str:
        return import_block(self.address, self.id) if self.id and HIDDEN not in self.address else ""


def object_fingerprint(address: str, identifier: str) -> str:
    """Tells an object from the one that it replaced, even where its ID cannot be stored."""
    return keys.fingerprint([address, identifier])[:16]


def unsaved_by(job: Job) -> list[Unsaved]:
    """What the newest state that the portal has seen lacks of this apply's work."""
    if not broken_applies(job.stack).filter(pk=job.pk).exists():
        return []
    awaits_its_push = job.recovered_at is None and rescued_state_of(job) is not None
    if awaits_its_push or not (created := _created(job)):
        return []
    version = versions_of(job.stack).first()
    try:
        instances = parse_state(version.read()).instances() if version else []
    except TfError:
        instances = []
    return list(_lacking(job, created, instances))


def unsaved_in(stack: Stack, state: State) -> Iterator[Unsaved]:
    """What this state lacks of all the stack's applies that broke off, oldest first."""
    for job in broken_applies(stack):
        if created := _created(job):
            yield from _lacking(job, created, state.instances())


def import_blocks(unsaved: list[Unsaved]) -> str:
    return "\n".join(filter(None, (each.import_block for each in unsaved)))


def _created(job: Job) -> list[dict[str, Any]]:
    """Less the addresses that a later apply has dealt with."""
    later = Change.objects.filter(
        run__stack=job.stack_id,
        run__kind=Run.Kind.PLAN,
        run__status=Status.APPLIED,
        run__gt=job.run_id,
        section=Change.Section.RESOURCE,
    )
    made = [
        each
        for each in job.progress
        if "id" in each or (each["status"] == "done" and each["action"] in _MAKES_AN_OBJECT)
    ]
    dealt_with = set(later.values_list("address", flat=True).distinct()) if made else set()
    return [each for each in made if each["address"] not in dealt_with]


def _lacking(
    job: Job, created: list[dict[str, Any]], instances: list[Instance]
) -> Iterator[Unsaved]:
    addresses = {each.address for each in instances}
    objects = {object_fingerprint(each.address, each.id) for each in instances}
    for each in created:
        fingerprint, address = each.get("fingerprint"), each["address"]
        if not (fingerprint in objects if fingerprint else address in addresses):
            yield Unsaved(job.run_id, address, each["action"] == "replace", each.get("id", ""))
