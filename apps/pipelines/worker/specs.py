"""A claimed job's spec, read from the database."""

import json
from collections.abc import Callable
from typing import TypeVar, cast

import msgspec
from django.db.models import Max
from msgspec.structs import replace

from apps.approvals.again.earlier import earlier_approved
from apps.approvals.again.inputs import inputs_of
from apps.approvals.fingerprints import fingerprints_of
from apps.core import keys
from apps.credentials.identities import identity_of
from apps.credentials.services import module_access
from apps.doctor import records
from apps.drift.results import check_begin
from apps.pipelines import spec
from apps.plans.code import base_of
from apps.plans.selectors import sealed_plan_of
from apps.policies.policy import Policy
from apps.promotions.history import history_of
from apps.repairs.models import StateOperation
from apps.runs.kinds import Kind
from apps.runs.models import Job, Run
from apps.runs.selectors import last_applied
from apps.stacks.effective import EffectiveVariables, effective_variables, rotating_names
from apps.stacks.masking import applied_secrets, memory_of, secret_origins
from apps.stacks.models import Stack, Variable
from apps.states.comparing import neighbouring_secrets
from apps.states.versions import versions_of
from apps.verification.results import probe_facts
from iacportal import git
from iacportal.tf.engine.lint import RULE as LINT_RULE

T = TypeVar("T")


def spec_of(job: Job, variables: EffectiveVariables, policy: Policy) -> spec.Spec:
    stack, phase = job.stack, cast(spec.Phase, job.phase)
    return spec.Spec(
        phase=phase,
        run=_plain(job.run, spec.RunSpec),
        stack=stack_spec(stack),
        limits=_limits(job.run),
        source=spec.Source(
            stack.repository.url, stack.repository.access, module_access(stack), job.run.is_uploaded
        ),
        variables={
            "plan": variable_specs(variables, "plan"),
            phase: variable_specs(variables, phase),
        },
        secrets=secrets_spec(stack, variables),
        task=TASKS[job.run.kind, job.phase](job.run, variables, policy),
    )


def stack_spec(stack: Stack) -> spec.StackSpec:
    label, has_upstreams = stack.get_engine_display(), stack.upstreams.exists()
    return replace(_plain(stack, spec.StackSpec), engine_label=label, has_upstreams=has_upstreams)


def variable_specs(variables: EffectiveVariables, phase: spec.Phase) -> list[spec.Variable]:
    return _plain(variables.given_to(Variable.Phase(phase)), list[spec.Variable])


def secrets_spec(stack: Stack, variables: EffectiveVariables) -> spec.Secrets:
    return spec.Secrets(
        values=[*variables.secrets, *applied_secrets(stack)],
        git=list(git.access_secrets([*stack.repository.access, *module_access(stack)])),
        variable_names={each.name for each in variables.in_force},
        origins=secret_origins(variables.in_force),
        memory=memory_of(stack),
    )


def _limits(run: Run) -> spec.Limits:
    environment = run.stack.environment
    return spec.Limits(
        environment=environment.slug,
        allowed_hosts=environment.allowed_hosts,
        report_only=environment.hosts_report_only,
        allowed_providers=environment.allowed_providers,
        allowed_modules=environment.allowed_modules,
        refuses_external=environment.refuse_external_in_previews and run.traits.is_untrusted,
    )


def _plan(run: Run, variables: EffectiveVariables, policy: Policy) -> spec.PlanTask:
    applied = last_applied(run.stack)
    return spec.PlanTask(
        _basis(run.stack, applied, variables, policy),
        seals=run.traits.has_bundle,
        applied=base_of(applied) if applied else None,
        earlier=list(map(base_of, earlier_approved(run))),
        first=_first_stack(run.stack) if run.traits.has_bundle else None,
    )


def _first_stack(stack: Stack) -> spec.FirstStack | None:
    if (first := stack.promoted_from) is None:
        return None
    variables = variable_specs(effective_variables(first), "plan")
    return spec.FirstStack(
        id=first.pk,
        stack=stack_spec(first),
        variables=[replace(each, value="") if each.secret else each for each in variables],
        history=history_of(first),
        is_archived=bool(first.archived_at),
        shares_repository=first.repository.url == stack.repository.url,
    )


def _rehearsal(run: Run, variables: EffectiveVariables, policy: Policy) -> spec.RehearsalTask:
    operation, rescue = run.state_operation, None
    if operation.job:
        plan = sealed_plan_of(operation.job.run)
        rescue = spec.Rescue(operation.job.run_id, plan.manifest if plan else None)
    serials = versions_of(run.stack).order_by().values_list("lineage").annotate(Max("serial"))
    return spec.RehearsalTask(
        basis=_basis(run.stack, last_applied(run.stack), variables, policy),
        operation=_operation(operation),
        has_source=bool(operation.version or rescue or operation.kind == operation.Kind.ADOPT_FILE),
        rescue=rescue,
        old_secrets=neighbouring_secrets(operation.version) if operation.version else set(),
        highest_serials=dict(serials),
    )


def _performance(run: Run, *_: object) -> spec.OperationTask:
    operation = run.state_operation
    secrets = json.loads(operation.secrets_json or "[]")
    return spec.OperationTask(str(operation), _operation(operation), secrets)


def _doctor(run: Run, _: EffectiveVariables, policy: Policy) -> spec.DoctorTask:
    stack, identity = run.stack, identity_of(run.stack)
    if identity.assumes_roles:
        working = "The plan role was assumed. The apply role is tried only by an apply."
    elif identity.token_audience:
        working = f"Each job gets a short-lived token for {identity.token_audience}."
    else:
        working = "The stack's own keys belong to the expected account."
    return spec.DoctorTask(
        lints=not policy.is_off(LINT_RULE),
        identity=working if identity.is_configured else "",
        portal_backend=records.portal_backend(stack),
        portal_lock=records.portal_lock(stack),
        state_was_in_portal=records.state_was_in_portal(stack),
        last_seen=records.last_seen(stack),
        last_plan=records.last_plan(stack),
        last_apply=records.last_apply(stack),
        probes=probe_facts(stack),
    )


def _drift(run: Run, *_: object) -> spec.DriftTask:
    check_begin(run)
    return spec.DriftTask()


def _drill(run: Run, *_: object) -> spec.DrillTask:
    return spec.DrillTask(run.drill.version.serial, neighbouring_secrets(run.drill.version))


# What each kind of run does in each of its jobs.
TASKS: dict[tuple[str, str], Callable[[Run, EffectiveVariables, Policy], spec.Task]] = {
    (Kind.PLAN, Job.Phase.PLAN): _plan,
    (Kind.PLAN, Job.Phase.APPLY): lambda *_: spec.ApplyTask(),
    (Kind.PREVIEW, Job.Phase.PLAN): _plan,
    (Kind.STATE, Job.Phase.PLAN): _rehearsal,
    (Kind.STATE, Job.Phase.APPLY): _performance,
    (Kind.REPAIR, Job.Phase.APPLY): lambda run, *_: spec.RepairTask(str(run.state_operation)),
    (Kind.DOCTOR, Job.Phase.PLAN): _doctor,
    (Kind.DRIFT, Job.Phase.PLAN): _drift,
    (Kind.DRILL, Job.Phase.PLAN): _drill,
    (Kind.PROBES, Job.Phase.PLAN): lambda *_: spec.ProbesTask(),
}


def _basis(
    stack: Stack, applied: Run | None, variables: EffectiveVariables, policy: Policy
) -> spec.Basis:
    applied_plan = sealed_plan_of(applied) if applied else None
    return spec.Basis(
        options=policy.options,
        rego_sets=_plain(policy.rego_sets, list[spec.RegoSet]),
        lints=not policy.is_off(LINT_RULE),
        applied_commit=applied.commit if applied else None,
        applied_toolchain=applied_plan.manifest.toolchain if applied_plan else None,
        change_key=bytes.fromhex(keys.fingerprint(["changes", stack.pk])),
        fingerprints=fingerprints_of(stack, variables.in_force, policy),
        rotating_variables=rotating_names(variables.in_force),
        inputs=inputs_of(stack, variables.in_force),
    )


def _operation(row: StateOperation) -> spec.Operation:
    return replace(_plain(row, spec.Operation), adopts=row.kind in row.ADOPTIONS)


def _plain(rows: object, shape: type[T]) -> T:
    return msgspec.convert(rows, shape, from_attributes=True)
