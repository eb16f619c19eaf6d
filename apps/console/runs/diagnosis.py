"""A run's diagnosis, worked out from what the run has stored, so that old runs have one too."""

import re

import msgspec
from django.urls import reverse
from msgspec.structs import replace

from apps.plans.manifest import ASK_AGAIN, PLAN_AGAIN
from apps.repairs.unsaved import Unsaved, import_blocks, unsaved_by
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.states.locks import lock_of
from apps.states.models import StateLock
from apps.states.recovery import rescued_state_of
from iacportal.tf.diagnosis import Diagnosis, diagnose
from iacportal.tf.formats.events import ORDERLY_EXIT_CODES, Diagnostic, ResourceProgress
from iacportal.tf.language.hosted_workspace import HOSTED_BACKENDS

_UNHAPPY_ENDS = (Status.FAILED, Status.INTERRUPTED, Status.STALE)
# The portal's message for these says nothing that the diagnosis does not.
_FULLY_EXPLAINED = (
    "stack_archived",
    "state_lost",
    "state_write_failed",
    "worker_lost",
    "worker_stopped",
)
_RECOVERED = "The stack has been recovered since. A new plan shows what is left."

_UNLOCK_ELSEWHERE = {
    "pg": "end its connection at the database. A pg lock has no ID, and ends with that connection.",
    **dict.fromkeys(HOSTED_BACKENDS, "unlock the workspace at the service that keeps the state."),
}
_OTHER_REF = "Push it, or preview another branch, tag or commit under “Plan with options”."
_RESTORE = "The stack is archived. First have its administrator restore it, in its settings."
_STILL_APPROVED = (
    "Try again from this page. A change to the stack's code, settings or variables takes a new "
    "{noun} and new approvals."
)
# Their own explanations say why the run is stale.
_NOT_OUTDATED = ("stack_archived", "portal_restored")

_VARIABLES = ("stack-variables", "Open the stack's variables")
_CREDENTIALS = ("stack-credentials", "Open the stack's module credentials")
_SETTINGS = ("stack-settings", "Open the stack's settings")
_IDENTITY = ("stack-cloud-identity", "Open the stack's cloud identity")
_DEPENDENCIES = ("stack-dependencies", "Open the stack's dependencies")
_PAGES = {
    "missing_variable": _VARIABLES,
    "invalid_variable": _VARIABLES,
    "credentials_expired": _VARIABLES,
    "credentials_missing": _VARIABLES,
    "module_download": _CREDENTIALS,
    "provider_download": _CREDENTIALS,
    "engine_version": _SETTINGS,
    "command_failed": _SETTINGS,
    "engine_too_old": _SETTINGS,
    "not_checked_out": _SETTINGS,
    "ref_missing": _SETTINGS,
    "stack_archived": _SETTINGS,
    "state_shared": _SETTINGS,
    "stack_settings": _SETTINGS,
    "timed_out": _SETTINGS,
    "tool_missing": _SETTINGS,
    "cloud_identity": _IDENTITY,
    "host_role_closed": _IDENTITY,
    "remote_state_missing": _DEPENDENCIES,
    "upstream_undeclared": _DEPENDENCIES,
    "code_not_allowed": ("stack", "See what the environment allows"),
    "needs_recovery": ("stack", "Open the stack"),
}
# A check's own page has no button that starts another.
_STARTED_FROM: dict[str, tuple[str, str]] = {
    Run.Kind.DRIFT: ("stack-drift", "Open the Drift tab"),
    Run.Kind.DRILL: ("stack-state", "Open the State tab"),
}


def diagnosis_of(run: Run) -> Diagnosis | None:
    """None, without a query, for a run that is going well."""
    was_sent_back = run.is_waiting and bool(run.error)
    may_be_cut_short = run.status == Status.CANCELED and bool(run.digest)
    if not (run.status in _UNHAPPY_ENDS or was_sent_back or may_be_cut_short):
        return None
    apply = run.jobs.filter(apply_started_at__isnull=False).first()
    if may_be_cut_short and apply is None:
        return None
    diagnosis = diagnose(
        msgspec.convert(run.diagnostics, list[Diagnostic]),
        run.error,
        where="portal",
        progress=_progress(apply) if apply else None,
        interrupted=run.status == Status.CANCELED,
        killed=apply is not None and apply.exit_code not in (None, *ORDERLY_EXIT_CODES),
        state_unsaved=apply is not None and rescued_state_of(apply) is not None,
        engine=run.engine or run.stack.engine,
    )
    if apply and apply.recovered_at:
        diagnosis = replace(diagnosis, steps=[_RECOVERED])
    if apply and (unsaved := unsaved_by(apply)):
        diagnosis = _with_unsaved(diagnosis, unsaved)
    if diagnosis.cause == "lock_held" and run.state_address.startswith("portal://"):
        diagnosis = _for_portal_lock(diagnosis, _lock_in_the_way(run))
    elif diagnosis.cause == "lock_held":
        diagnosis = _for_own_lock(diagnosis, backend=re.split("[: ]", run.state_address)[0])
    elif diagnosis.cause == "ref_missing" and run.ref:
        diagnosis = replace(diagnosis, steps=[_OTHER_REF])
    return _fitted_to(run, replace(diagnosis, evidence=_without_advice(diagnosis)))


def link_for(run: Run, diagnosis: Diagnosis) -> tuple[str, str] | None:
    """The address and label of the page where the next step is taken."""
    if diagnosis.cause == "lock_held" and (lock := _lock_in_the_way(run)):
        holder = lock.job.run_id
        return reverse("run", args=[holder]), f"Open run {holder}, which holds the lock"
    if diagnosis.cause == "lock_held" and not run.state_address.startswith("portal://"):
        return reverse("stack-state", args=[run.stack.slug]), "See the lock on the State tab"
    if diagnosis.cause == "ref_missing" and run.ref:
        return reverse("stack-plan", args=[run.stack.slug]), "Plan with options"
    if (page := _PAGES.get(diagnosis.cause) or _STARTED_FROM.get(run.kind)) is None:
        return None
    route, label = page
    return reverse(route, args=[run.stack.slug]), label


def _progress(apply: Job) -> dict[str, ResourceProgress]:
    return {each["address"]: msgspec.convert(each, ResourceProgress) for each in apply.progress}


def _with_unsaved(diagnosis: Diagnosis, unsaved: list[Unsaved]) -> Diagnosis:
    assert diagnosis.progress is not None
    snippet = import_blocks(unsaved)
    advice = [
        "Import what was created but not saved, or delete it at the provider. The last state that "
        "the portal has seen lacks it, so a plan would create it again."
    ]
    if snippet:
        advice.append("The `import` blocks below have the IDs that the engine reported.")
    if without_id := [f"`{each.address}`" for each in unsaved if not each.import_block]:
        advice.append(f"Look up the ID of {', '.join(without_id)} at the provider.")
    if any(each.is_replacement for each in unsaved):
        advice.append("Where the state still has the replaced object, remove that from it first.")
    return replace(
        diagnosis,
        steps=[" ".join(advice), *diagnosis.steps],
        snippet="\n".join(filter(None, [snippet, diagnosis.snippet])),
        progress=replace(diagnosis.progress, unsaved=sorted(each.address for each in unsaved)),
    )


def _lock_in_the_way(run: Run) -> StateLock | None:
    """A lock that was taken after the run ended is not the one that stopped it."""
    lock = lock_of(run.stack)
    return lock if lock and run.ended_at and lock.created_at <= run.ended_at else None


def _for_portal_lock(diagnosis: Diagnosis, lock: StateLock | None) -> Diagnosis:
    """The portal knows who holds its own locks, and `force-unlock` cannot release them."""
    if lock is None:
        explanation = "Another run held the state's lock. It has been released since."
        return replace(diagnosis, explanation=explanation, steps=["Plan again."])
    explanation = (
        f"Run {lock.job.run_id} took the state's lock at {lock.created_at:%Y-%m-%d %H:%M:%S} UTC, "
        "and ended without releasing it."
    )
    steps = ["Ask for the repair on the stack's page, which releases the lock.", "Plan again."]
    return replace(diagnosis, explanation=explanation, steps=steps)


def _for_own_lock(diagnosis: Diagnosis, backend: str) -> Diagnosis:
    """The portal's force-unlock needs a lock that has an ID, and that the engine can report."""
    if backend not in _UNLOCK_ELSEWHERE:
        return diagnosis
    unlock = f"Only if you are sure that it has died, {_UNLOCK_ELSEWHERE[backend]}"
    return replace(diagnosis, steps=[diagnosis.steps[0], unlock])


def _fitted_to(run: Run, diagnosis: Diagnosis) -> Diagnosis:
    """The causes are written for a plan that has ended, on a stack that takes another."""
    if run.is_waiting:
        again = _STILL_APPROVED.format(noun=run.noun)
        steps = [again if step == PLAN_AGAIN else step for step in diagnosis.steps]
        diagnosis = replace(diagnosis, steps=steps)
    if run.traits.is_check:
        diagnosis = _reworded(diagnosis, again=f"start the {run.noun} again")
    elif run.is_uploaded:
        diagnosis = _reworded(diagnosis, again=f"run `tfops remote plan {run.stack.slug}` again")
    elif run.traits.is_approved and not run.traits.applies_plan:
        diagnosis = _for_operation(run, diagnosis)
    if run.stack.archived_at:
        return replace(diagnosis, steps=[_RESTORE, *diagnosis.steps])
    return diagnosis


def _for_operation(run: Run, diagnosis: Diagnosis) -> Diagnosis:
    is_rehearsed = run.traits.is_rehearsed
    noun = "operation" if is_rehearsed else run.noun
    if run.status == Status.STALE and diagnosis.cause not in _NOT_OUTDATED:
        diagnosis = replace(
            diagnosis,
            title=f"The {'rehearsal' if is_rehearsed else noun} is out of date",
            explanation="Only what was approved is done, and what it rests on has moved on.",
            steps=[f"{PLAN_AGAIN} Approvals do not carry over."],
        )
    elif diagnosis.cause in ("unknown", "portal_refused"):
        diagnosis = replace(
            diagnosis,
            title=f"The {noun} could not be done",
            explanation="This is what stopped it.",
            steps=["Correct what the message names, and plan again."],
        )
    diagnosis = _reworded(diagnosis, again=f"ask for the {noun} again")
    return replace(
        diagnosis,
        explanation=diagnosis.explanation.replace("this plan must", f"this {noun} must"),
        steps=[step.replace("a new plan needs", "a new request needs") for step in diagnosis.steps],
    )


def _reworded(diagnosis: Diagnosis, *, again: str) -> Diagnosis:
    """A plan would not do what this run was for."""
    steps = [
        step.replace("plan again", again).replace("Plan again", again.capitalize())
        for step in diagnosis.steps
    ]
    return replace(diagnosis, steps=steps)


def _without_advice(diagnosis: Diagnosis) -> str:
    """A run's error stands alone in lists and logs. Here, the steps say what to do."""
    if diagnosis.cause in _FULLY_EXPLAINED:
        return ""
    if diagnosis.cause == "timed_out":
        return "".join(diagnosis.evidence.partition(".")[:2])
    return diagnosis.evidence.removesuffix(f" {PLAN_AGAIN}").removesuffix(f" {ASK_AGAIN}")
