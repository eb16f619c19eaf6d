"""Whether the state that a job has found is the one that the stack last worked with."""

from collections.abc import Sequence

from django.db.models import Max, Q

from apps.inventory.models import Inventory
from apps.pipelines.steps.engine import StackEngine
from apps.plans.manifest import Backend, StateRevision
from apps.repairs.unsaved import unsaved_in
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.states.versions import versions_of
from iacportal.tf.formats.events import Event
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.rules import RULES


class Continuity:
    """Each problem is a sentence, or empty."""

    def __init__(self, stack: Stack, backend: Backend, found: StateRevision) -> None:
        self._stack, self._backend, self._found = stack, backend, found
        self._inventory = Inventory.objects.filter(stack=stack).first()
        self._last_apply = _last_apply(stack)

    @property
    def findings(self) -> list[Finding]:
        problems = [self.other_address, self.other_lineage or self.lower_serial]
        if not any(problems):
            return []
        risk = (
            "Applying may create resources a second time and orphan the first ones. "
            "Check the backend, its settings and the workspace."
        )
        return [RULES["state-replaced"].finding("", " ".join(filter(None, [*problems, risk])))]

    @property
    def other_lineage(self) -> str:
        known, lineage = self._inventory, self._found.lineage
        if known is None or not known.resource_count or known.lineage == lineage:
            return ""
        return (
            f"This plan does not start from the state that held the stack's "
            f"{known.resource_count} resources, but from "
            f"{'another' if lineage else 'an empty one'}."
        )

    @property
    def lower_serial(self) -> str:
        serial, reached = self._found.serial, self._serial_reached()
        if serial >= reached:
            return ""
        return (
            f"This plan starts from an older copy of the state: it has serial {serial}, and the "
            f"stack's state had reached {reached}."
        )

    @property
    def other_address(self) -> str:
        if self._last_apply is None:
            return ""
        manifest = self._last_apply.run.sealed_plan.manifest
        moved_in = manifest.operation is not None and manifest.operation.leaves_backend
        was = "the portal" if moved_in else _place(manifest.backend)
        if was == (now := _place(self._backend)):
            return ""
        return f"The state is read from {now}, but run {manifest.run} wrote it to {was}."

    def _serial_reached(self) -> int:
        """Since the last apply. If that was from an older copy, its approvers accepted the copy."""
        lineage, job, known = self._found.lineage, self._last_apply, self._inventory
        if job is None or job.apply_started_at is None:
            return known.serial if known and known.lineage == lineage else 0
        since = versions_of(self._stack).filter(created_at__gte=job.apply_started_at)
        if seen := since.filter(lineage=lineage).aggregate(top=Max("serial"))["top"]:
            return int(seen)
        # The backend could not be read after that apply, or had not moved.
        before = job.run.sealed_plan.manifest.state
        if not lineage or before.lineage != lineage:
            return 0
        was_read_back = known is not None and known.updated_at >= job.apply_started_at
        return before.serial + (job.exit_code == 0 and not was_read_back)


def created_again_findings(engine: StackEngine, said: Sequence[Event]) -> list[Finding]:
    """For what this plan creates, although an apply that broke off has made it already."""
    context = engine.context
    lacking = {each.address: each for each in unsaved_in(context.stack, engine.root.planned_state)}
    if not lacking:
        return []
    drifted = {event.address for event in said if event.type == "resource_drift"}
    findings = []
    for event in said:
        if event.type != "planned_change" or event.action not in ("create", "replace"):
            continue
        unsaved = lacking.get(context.scrubber.text(event.address))
        # A new object that the refresh has found gone was in the state after all.
        if unsaved and (unsaved.is_replacement or event.address not in drifted):
            with_id = f" with the ID {unsaved.id}" if unsaved.id else ""
            message = (
                f"Run {unsaved.run_id} created it{with_id}, and broke off before saving that. This "
                "plan would create a second one and leave the first unmanaged. Import the first, "
                "or delete it at the provider."
            )
            rule = RULES["created-again"]
            findings.append(rule.finding(event.address, message, unsaved.import_block))
    return findings


def _last_apply(stack: Stack) -> Job | None:
    """Of a plan, or of a state operation that wrote."""
    writes = Q(run__kind=Run.Kind.PLAN) | Q(run__state_operation__written__isnull=False)
    applies = stack.jobs.filter(writes, apply_started_at__isnull=False)
    return applies.select_related("run__sealed_plan").defer("progress").last()


def _place(backend: Backend) -> str:
    return "the portal" if backend.in_portal else backend.address
