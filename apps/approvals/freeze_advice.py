"""The ways past a freeze that are open to a run."""

from datetime import datetime

from apps.runs.models import Run

_LIFT = "have an administrator lift it on the Freezes page"
# Only what gets a stack working again. The other state operations have no emergency.
_URGENT_OPERATIONS = ("push_rescued", "force_unlock", "restore_rescued")


def freeze_advice(run: Run, ends_at: datetime) -> str:
    if run.ready_at and run.expires_at <= ends_at:
        wait = f"This {run.noun} expires first. Ask for a new one after that"
    else:
        wait = f"{'Apply' if run.traits.applies_plan else 'Carry it out'} after that"
    if _has_emergency(run):
        return f"{wait}, start again as an emergency, or {_LIFT}."
    return f"{wait}, or {_LIFT}."


def _has_emergency(run: Run) -> bool:
    if run.traits.applies_plan:
        return True
    operation = run.state_operation
    # A repair that gives up a rescued state takes the full quorum.
    gives_nothing_up = operation.is_repair and not operation.has_rescued_state
    return gives_nothing_up or operation.kind in _URGENT_OPERATIONS
