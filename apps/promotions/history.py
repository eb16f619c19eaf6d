"""Which versions of its code a stack has applied and verified."""

from apps.plans.selectors import sealed_plan_of
from apps.promotions.record import Attempt, History, Watched
from apps.runs.lifecycle import ENDED, Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.verification.models import Verification
from apps.verification.selectors import probe_check_after, verdicts_of

# How many applies are looked at, and as many plans without changes.
REACH = 20


def history_of(stack: Stack) -> History:
    plans = stack.runs.filter(kind=Run.Kind.PLAN).select_related("sealed_plan", "promotion_record")
    started = plans.filter(status__in=ENDED, jobs__apply_started_at__isnull=False)
    applies = list(started.exclude(mode=Run.Mode.REFRESH_ONLY)[:REACH])
    idle = plans.filter(status=Status.NO_CHANGES, mode=Run.Mode.NORMAL, targets=[])
    if len(applies) == REACH:
        idle = idle.filter(pk__gt=applies[-1].pk)
    verdicts = verdicts_of(applies)
    attempts: list[Attempt] = []
    is_sound, was_destroyed = True, False
    for run in sorted([*applies, *idle[:REACH]], key=lambda each: each.pk):
        if run.mode == Run.Mode.DESTROY:
            attempts, is_sound, was_destroyed = [], True, True
            continue
        if run.status != Status.NO_CHANGES:
            is_sound = verdicts.get(run.pk) == Verification.Verdict.VERIFIED
        elif not is_sound and run.pk > applies[0].pk:
            # The stack has settled after all, but a plan runs no probes.
            is_sound = _probes_pass(stack, since=applies[0])
        # One with targets left some of its code unapplied.
        if not run.targets:
            attempts.insert(0, Attempt(run.pk, run.commit, _watched(run), is_sound))
    return History(attempts, was_destroyed)


def _probes_pass(stack: Stack, *, since: Run) -> bool:
    if check := probe_check_after(since):
        return not (check.probing.problem or check.probing.failed)
    return not stack.probes.exists()


def _watched(run: Run) -> Watched | None:
    if plan := sealed_plan_of(run):
        return plan.manifest.watched
    return run.promotion_record.record.watched if hasattr(run, "promotion_record") else None
