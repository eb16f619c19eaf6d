"""Reading and adding versions of a stack's state."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery

from apps.core.actor import WORKER, Actor
from apps.core.errors import Conflict, Invalid
from apps.runs.models import Run
from apps.runs.transitions import run_lock, run_record
from apps.stacks.masking import memory_of, scrubber_of
from apps.stacks.models import Stack
from apps.states.models import StateVersion
from iacportal.tf.errors import TfError
from iacportal.tf.formats import state
from iacportal.tf.masking import masks
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.states import surgery


def versions_of(stack: Stack) -> QuerySet[StateVersion]:
    """Newest first: portal-held versions and snapshots alike."""
    return StateVersion.objects.filter(stack=stack).defer("sealed")


def held_version(stack: Stack) -> StateVersion | None:
    """What the portal's backend serves."""
    return StateVersion.objects.filter(stack=stack, is_snapshot=False).defer("sealed").first()


def held_versions(stacks: Collection[Stack]) -> QuerySet[StateVersion]:
    """The `held_version` of each that has one."""
    held = StateVersion.objects.filter(stack=OuterRef("pk"), is_snapshot=False).values("pk")
    those = Stack.objects.filter(pk__in=[stack.pk for stack in stacks])
    return StateVersion.objects.filter(pk__in=those.values(held=Subquery(held[:1]))).defer("sealed")


def version_before_last_apply(stack: Stack) -> StateVersion | None:
    """None if something else has written the state since, such as a state operation."""
    last = versions_of(stack).first()
    if last is None or last.run is None or not last.run.traits.applies_plan:
        return None
    return versions_of(stack).exclude(run=last.run).first()


def shared_outputs(stack: Stack) -> bytes | None:
    """The outputs that a dependent stack's plan rests on.

    More than `readable_outputs`, so that finding a secret in one leaves waiting plans good.
    """
    return _outputs(stack, _excusing(stack))


def readable_outputs(stack: Stack) -> bytes | None:
    """All that a dependent stack may read of this one's state."""
    memory = memory_of(stack)
    return _outputs(stack, scrubber_of(stack, memory), memory.outputs)


def withheld_outputs(stack: Stack) -> set[str]:
    version, readable = versions_of(stack).first(), readable_outputs(stack)
    if version is None or readable is None:
        return set()
    return state.parse_state(version.read()).outputs.keys() - state.parse_state(readable).outputs


def _excusing(stack: Stack) -> Scrubber:
    scrubber = Scrubber()
    scrubber.excuse(memory_of(stack).excused)
    return scrubber


def _outputs(stack: Stack, scrubber: Scrubber, withheld: Collection[str] = ()) -> bytes | None:
    version = versions_of(stack).first()
    try:
        return state.outputs_only(version.read(), scrubber, withheld) if version else None
    except TfError as error:
        problem = f"The outputs of an upstream stack cannot be read. {error}"
        raise Conflict(problem, code="upstream") from None


def changes_shared_outputs(version: StateVersion) -> bool:
    """Whether dependent stacks read anything else from it than from the version before."""
    previous = versions_of(version.stack).filter(pk__lt=version.pk).first()
    return _shared_values(previous) != _shared_values(version)


def _shared_values(version: StateVersion | None) -> bytes | None:
    """None if they cannot be read."""
    if version is None:
        return masks.fingerprint({})
    try:
        shared = state.outputs_only(version.read(), _excusing(version.stack))
        outputs = state.parse_state(shared).outputs
    except TfError:
        return None
    return masks.fingerprint({name: output.value for name, output in outputs.items()})


def version_prepare(*, run: Run, content: bytes) -> StateVersion:
    """The slow half of a write, kept apart so that it happens outside any lock."""
    try:
        header = state.state_header(content)
    except TfError as error:
        raise Invalid(str(error)) from None
    lineage_fits = len(header.lineage) <= 200 and header.lineage.isprintable()
    if not (lineage_fits and 0 <= header.serial < 2**63):
        raise Invalid("The state's lineage or serial is out of range.")
    version = StateVersion(stack=run.stack, run=run, serial=header.serial, lineage=header.lineage)
    version.seal(content)
    return version


def version_append(*, actor: Actor, run: Run, version: StateVersion) -> None:
    """Make this the portal-held state. The caller holds the stack's lock."""
    current = held_version(run.stack)
    if current and version.lineage != current.lineage:
        raise Conflict("This state has another lineage than the stack's.", code="lineage")
    if current and version.serial <= current.serial:
        same = versions_of(run.stack).filter(is_snapshot=False, serial=version.serial).first()
        if same and same.read() == version.read():
            return  # The engine repeats a write whose answer it did not get.
        raise Conflict(f"The state is already at serial {current.serial}.", code="serial")
    _save(actor=actor, action="state.written", run=run, version=version)


def snapshot_store(*, run: Run, content: bytes) -> None:
    """Keep a copy of a stack's own backend, unless it is the one that was last seen."""
    version = version_prepare(run=run, content=content)
    version.is_snapshot = True
    with transaction.atomic():
        run = run_lock(run)
        last = versions_of(run.stack).values_list("is_snapshot", "lineage", "serial").first()
        if last != (True, version.lineage, version.serial):
            _save(actor=WORKER, action="state.snapshot_taken", run=run, version=version)


def snapshot_keep(*, run: Run, content: bytes) -> StateVersion:
    """The snapshot with just this content, for a write to rest on. Serials alone can mislead."""
    version = version_prepare(run=run, content=content)
    version.is_snapshot = True
    last = versions_of(run.stack).first()
    header = (True, version.lineage, version.serial)
    is_alike = last and (last.is_snapshot, last.lineage, last.serial) == header
    if last and is_alike and surgery.contents_of(last.read()) == surgery.contents_of(content):
        return last
    with transaction.atomic():
        _save(actor=WORKER, action="state.snapshot_taken", run=run_lock(run), version=version)
    return version


def _save(*, actor: Actor, action: str, run: Run, version: StateVersion) -> None:
    version.save()
    details = {"serial": version.serial, "lineage": version.lineage}
    run_record(actor=actor, action=action, run=run, details=details)
