"""The portal as a job sees it, on a worker that holds the database and the keys."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from msgspec.structs import asdict

from apps.approvals import gate
from apps.approvals.fingerprints import fingerprints_of
from apps.approvals.starting import Refused, apply_start, require_database_checks, worker_check
from apps.core.actor import WORKER
from apps.core.errors import Conflict
from apps.credentials.granting import Grantor
from apps.credentials.identities import identity_of
from apps.doctor.records import writer_of
from apps.drift.hand_edits import hand_edits_of, hand_edits_store
from apps.githosts.cloning import repository_access
from apps.inventory.models import Inventory
from apps.inventory.services import inventory_replace
from apps.pipelines.errors import GateCheck, JobCanceled
from apps.pipelines.portal import CommandResult, Probe, Stop, Unsaved, WhichState
from apps.pipelines.worker.continuity import continuity_of
from apps.pipelines.worker.reporter import Reporter, persistently
from apps.pipelines.worker.specs import spec_of
from apps.pipelines.worker.upstreams import UnitUpstreams
from apps.pipelines.worker.writers import last_writer
from apps.plans import bundles
from apps.plans.manifest import PLAN_AGAIN, Manifest
from apps.plans.services import generated_config_store
from apps.policies.policy import policy_of
from apps.repairs import performing, unsaved
from apps.repairs.models import OperationState, StateOperation
from apps.repairs.preconditions import require_possible
from apps.runs.commands import commands_store
from apps.runs.jobs import apply_exit_record
from apps.runs.models import Job
from apps.runs.uploads import uploaded_archive
from apps.stacks.effective import effective_variables
from apps.stacks.masking import memory_changing
from apps.stacks.models import MaskingRecord, Stack
from apps.stacks.services.variable_pastes import sensitive_inputs_record
from apps.stacks.services.variables import secrets_remember
from apps.states import claims, versions
from apps.states.history import read_record
from apps.states.recovery import state_rescue
from apps.states.tokens import job_token_create
from apps.verification import probes
from apps.verification.applied import state_only_changes_confirm
from apps.verification.models import Probe as ProbeRow
from apps.verification.selectors import probes_of
from iacportal.git import Commit, HostAccess
from iacportal.tf.doctor.facts import EngineFact
from iacportal.tf.formats.events import Progress
from iacportal.tf.formats.state import State
from iacportal.tf.language import config
from iacportal.tf.language.state_location import StateLocation
from iacportal.tf.masking.flow.memory import Memory
from iacportal.tf.masking.secrets import Scrubber

T = TypeVar("T")

RULES: dict[GateCheck, gate.Rule] = {
    "bundle": gate.BUNDLE,
    "engine": gate.ENGINE,
    "evidence": gate.EVIDENCE,
    "rehearsal": gate.REHEARSAL,
    "code": gate.CODE,
    "account": gate.ACCOUNT,
    "state": gate.STATE,
    "lock": gate.LOCK,
    "limits": gate.LIMITS,
}


class DatabasePortal:
    """`Portal` says what each method is for."""

    def __init__(self, job: Job, reporter: Reporter) -> None:
        self.job, self._run, self._stack, self._reporter = job, job.run, job.stack, reporter
        # Read once, so that what is fingerprinted is what the engine gets.
        self._variables, self.policy = effective_variables(job.stack), policy_of(job.stack)
        self.spec = spec_of(job, self._variables, self.policy)
        self.bundle: bundles.Bundle | None = None
        self._has_started = False
        grantor = Grantor(job.run, identity_of(job.stack), self._variables.in_force, reporter.defer)
        self.grant, self.foresee_apply = grantor.grant, grantor.foresee_apply
        self.log, self.report = reporter.log, reporter.report
        self.apply_policy, self.object_fingerprint = self.policy.adjust, unsaved.object_fingerprint
        self.continuity = partial(continuity_of, job.run)
        self.hand_edits = partial(hand_edits_of, job.stack)
        self.store_hand_edits = partial(hand_edits_store, job.run)
        self.last_writer = partial(last_writer, job.stack)
        self.read_upload = partial(uploaded_archive, job.run)
        upstreams = UnitUpstreams(job, reporter.log)
        self.upstream, self.upstream_outputs = upstreams.find, upstreams.outputs

    def report_commands(self, results: Sequence[CommandResult]) -> None:
        self._reporter.defer(partial(commands_store, self._run, [*map(asdict, results)]))

    def heartbeat(self) -> Stop:
        return self._reporter.stop

    def state_token(self) -> str:
        return job_token_create(self.job)

    def repository_access(self) -> list[HostAccess]:
        return self._patiently(partial(repository_access, self._stack.repository))

    def read_state(self, which: WhichState, *, audit: bool = False) -> bytes:
        return self._patiently(partial(self._read_state, which, audit))

    def unsaved_in(self, state: State) -> dict[str, Unsaved]:
        return {
            each.address: Unsaved(each.run_id, each.is_replacement, each.id, each.import_block)
            for each in unsaved.unsaved_in(self._stack, state)
        }

    def withheld_outputs(self) -> set[str]:
        names: set[str] = set()
        for upstream in self._stack.upstreams.all():
            with suppress(Conflict):  # Reading it fails for that reason, and says so.
                names |= versions.withheld_outputs(upstream)
        return names

    def writer_of(self, state: State) -> EngineFact | None:
        run = writer_of(self._stack, state)
        return EngineFact(run.engine, run.engine_version) if run else None

    def identities(self) -> list[str]:
        return [f"The {row.phase}: {row}" for row in self._run.identities.all()]

    def probes(self) -> list[Probe]:
        return persistently(lambda: [_probe(row) for row in probes_of(self._stack)])

    def store_commit(self, commit: Commit) -> None:
        self._set(
            commit=commit.id,
            commit_subject=commit.subject[:300],
            commit_author=commit.author_name[:300],
        )

    def store_engine(self, name: str, version: str, reason: str) -> None:
        self._set(engine=name, engine_version=version, engine_reason=reason)

    def store_inputs(self, declared: Iterable[config.Variable]) -> None:
        if not self._run.is_uploaded:
            sensitive_inputs_record(self._stack, declared, is_tracked_branch=not self._run.ref)

    def store_address(self, address: str, *, in_portal: bool) -> None:
        self._set(state_address=address)
        if in_portal:
            claims.state_claim_drop(self._run)

    def store_generated(self, text: str) -> None:
        generated_config_store(run=self._run, text=text)

    def store_masking(self, record_in: Callable[[Memory], None]) -> None:
        def store() -> None:
            with memory_changing(self._stack) as memory:
                known = dict(memory.places)
                record_in(memory)
                if self.spec.secrets.memory.awaits_code:
                    memory.awaits_code = False
                    if memory.places != known:
                        # Runs whose bundles are gone had no code to be judged by until now.
                        MaskingRecord.objects.filter(stack=self._stack).update(is_behind=True)

        # The others run unreviewed code, or plan against a copy of the state.
        if self._run.traits.plans_branch:
            persistently(store)

    def store_inventory(self, state: State, scrubber: Scrubber, snapshot: bytes = b"") -> None:
        if snapshot:
            self._patiently(partial(versions.snapshot_store, run=self._run, content=snapshot))
        self._patiently(
            partial(inventory_replace, stack=self._stack, state=state, scrubber=scrubber)
        )

    def store_bundle(
        self,
        workdir: Path,
        scratch: Path,
        tmp: Path | None = None,
        not_of_tmp: Collection[str] = (),
    ) -> str:
        self.bundle = bundles.bundle_store(
            run=self._run, workdir=workdir, scratch=scratch, tmp=tmp, not_of_tmp=not_of_tmp
        )
        return self.bundle.sha256

    def discard_bundle(self) -> None:
        if self.bundle:
            bundles.bundle_delete(self.bundle)

    def claim_state(self, location: StateLocation, lineage: Callable[[], str]) -> str:
        def holds_state_of(other: Stack) -> bool:
            known = Inventory.objects.filter(stack=other).exclude(lineage="").first()
            return known is not None and known.lineage == lineage()

        owner = claims.state_claim(self._run, location, holds_state_of=holds_state_of)
        return claims.shared_state_problem(self._stack, owner) if owner else ""

    def open_bundle(self, workdir: Path, scratch: Path, tmp: Path | None = None) -> Manifest:
        try:
            bundles.bundle_unpack(
                plan=self._run.sealed_plan, workdir=workdir, scratch=scratch, tmp=tmp
            )
        except bundles.BundleError as error:
            raise Refused(gate.BUNDLE, f"{error} Tell an administrator, then plan again.") from None
        return self._run.sealed_plan.manifest

    def require_approved(self) -> None:
        require_database_checks(self._run)
        inputs = fingerprints_of(self._stack, self._variables.in_force, self.policy)
        if problem := gate.inputs_problem(self._run.sealed_plan.manifest, inputs):
            raise Refused(gate.INPUTS, problem)

    def require_possible(self, *, in_portal: bool) -> None:
        require_possible(self._run.state_operation, self._stack, in_portal=in_portal)

    def is_as_rehearsed(self, part: Literal["found", "result"], content: bytes) -> bool:
        sealed = self._run.sealed_plan.manifest.operation
        assert sealed is not None
        if part == "found":
            return performing.contents_fingerprint(content) == sealed.found
        return performing.result_fingerprint(self._run.state_operation, content) == sealed.result

    def passed(self, check: GateCheck) -> None:
        worker_check(self._run, RULES[check], "")
        self.log([f"ok: {RULES[check].label}"])

    def start_apply(self) -> None:
        # After an own backend has gone back, an operation can bring it to the plan's serial again.
        written = StateOperation.objects.filter(run__stack=self._stack, written__isnull=False)
        planned_at = self._run.sealed_plan.manifest.planned_at
        if operation := written.filter(run__ended_at__gt=planned_at).first():
            problem = f"Since this plan, run {operation.run_id} changed the state. {PLAN_AGAIN}"
            raise Refused(gate.STATE, problem)
        secrets_remember(self._stack, self._variables.in_force)
        self._start(apply_start(self.job))

    def start_operation(self, *, backup: bytes = b"") -> None:
        operation = self._run.state_operation
        if backup:
            operation.backup = versions.snapshot_keep(run=self._run, content=backup)
            operation.save(update_fields=["backup"])
        self._start(performing.operation_start(self.job, operation))

    def perform_operation(self, content: bytes = b"") -> None:
        self._start(performing.operation_perform(self.job, self._run.state_operation, content))

    def finish_operation(self, *, written: bytes = b"") -> None:
        keep = partial(versions.snapshot_keep, run=self._run, content=written)
        operation, version = self._run.state_operation, persistently(keep) if written else None
        persistently(partial(performing.operation_done, self.job, operation, version))

    def store_exit(self, exit_code: int | None, rescued: bytes = b"") -> None:
        persistently(partial(exit_store, self.job, exit_code, rescued))

    def confirm_state_only_changes(self, progress: Progress) -> None:
        persistently(partial(state_only_changes_confirm, self._run, progress))

    def _start(self, has_started: bool) -> None:
        if not has_started:
            raise JobCanceled
        self._has_started = True

    def _patiently(self, action: Callable[[], T]) -> T:
        """What has changed nothing yet can simply fail, and be asked for again."""
        return persistently(action) if self._has_started else action()

    def _set(self, **values: str) -> None:
        for name, value in values.items():
            setattr(self._run, name, value)
        self._run.save(update_fields=list(values))

    def _read_state(self, which: WhichState, audit: bool) -> bytes:
        if which == "held":
            version = versions.held_version(self._stack)
        elif which == "newest":
            version = versions.versions_of(self._stack).first()
        elif which == "previous":
            version = versions.version_before_last_apply(self._stack)
        elif not self._run.traits.is_rehearsed:
            version = self._run.drill.version
        else:
            return _operation_state(self._run.state_operation, which)
        if audit:
            read_record(self.job, self._stack, version)
        return version.read() if version else b""


def exit_store(job: Job, exit_code: int | None, rescued: bytes) -> None:
    # Before the exit code, which would otherwise unblock the stack for a moment.
    if rescued:
        state_rescue(job=job, content=rescued)
    if exit_code is not None:
        apply_exit_record(actor=WORKER, job=job, exit_code=exit_code)


def _operation_state(operation: StateOperation, which: WhichState) -> bytes:
    if which == "rehearsed":
        return performing.stored_state(operation, OperationState.Purpose.REHEARSED)
    if operation.version:
        return operation.version.read()
    if operation.job:
        return operation.job.rescued_state.read()
    return performing.stored_state(operation, OperationState.Purpose.UPLOADED)


def _probe(row: ProbeRow) -> Probe:
    spec, uses_outputs = probes.spec_or_refusal(row), probes.uses_outputs(row)
    seconds, fingerprint = row.deadline_seconds, probes.fingerprint_of(row, spec)
    return Probe(row.name, row.kind, row.target, seconds, uses_outputs, spec, fingerprint)
