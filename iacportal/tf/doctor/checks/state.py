"""The state: whether it can be read, how it came to be, and what is unfinished in it."""

from iacportal.tf.doctor.case import Case, Verdict, skipped, warn_of
from iacportal.tf.doctor.facts import NoState, SeenState, Unknown, UnreadableState
from iacportal.tf.doctor.report import Evidence
from iacportal.tf.formats.state import State

_DO_NOT_APPLY = "Do not apply. Check that the backend's settings and the workspace are right."
_RESTORE = f"{_DO_NOT_APPLY} If they are, restore the last good version from the State tab."
# The portal restores a version only over a state that it can read, and of the same lineage.
_PUT_BACK = (
    "put the last good version back at the backend itself. A portal administrator gets the "
    "portal's copy with `iacportal state export`."
)
_REPLACED = f"{_DO_NOT_APPLY} If they are, {_PUT_BACK}"


def without_state(state: NoState | UnreadableState | Unknown | None) -> Verdict:
    if isinstance(state, NoState):
        return skipped(None, "there is no state yet")
    if isinstance(state, UnreadableState):
        return skipped(None, "the state cannot be read")
    return skipped(state, "the state was not fetched")


def readable(case: Case) -> Verdict:
    state = case.facts.state
    if isinstance(state, State):
        objects = sum(len(each.instances) for each in state.resources)
        evidence = [Evidence(f"Serial {state.serial}, lineage {state.lineage}")]
        noun = "object" if objects == 1 else "objects"
        return Verdict("pass", f"The state can be read, and holds {objects:,} {noun}.", evidence)
    if isinstance(state, UnreadableState):
        mend = _PUT_BACK if case.facts.in_portal else "put the last good version back."
        fix = f"If it is encrypted, supply its key. If it is damaged, {mend}"
        return Verdict("fail", "The state cannot be read.", [Evidence(state.error)], fix)
    if isinstance(state, NoState):
        return Verdict("pass", "There is no state yet. The first apply creates it.")
    return without_state(state)


def continuity(case: Case) -> Verdict:
    state, seen = case.facts.state, case.facts.last_seen
    if not isinstance(seen, SeenState):
        return skipped(seen, "no earlier state is on record")
    evidence = [Evidence(f"Last seen: serial {seen.serial}, lineage {seen.lineage}")]
    if isinstance(state, NoState) and seen.serial:
        return Verdict("fail", "The state is gone.", evidence, _REPLACED)
    if not isinstance(state, State):
        return without_state(state)
    evidence.append(Evidence(f"Now: serial {state.serial}, lineage {state.lineage}"))
    if seen.lineage and state.lineage != seen.lineage:
        return Verdict("fail", "The state was replaced by another one.", evidence, _REPLACED)
    if state.serial < seen.serial:
        summary = "The state has gone backwards, so it may have lost track of objects."
        return Verdict("fail", summary, evidence, _RESTORE)
    if state.serial > seen.serial:
        fix = "Find out who wrote it and why, then plan to see whether the code still matches."
        return Verdict("warn", "The state was written outside the portal.", evidence, fix)
    return Verdict("pass", "The state is the one last seen.")


def tainted(case: Case) -> Verdict:
    if not isinstance(state := case.facts.state, State):
        return without_state(state)
    engine = (case.facts.engine and case.facts.engine.name) or "terraform"
    how = "from the State tab" if case.facts.in_portal else f"with `{engine} untaint ADDRESS`"
    return warn_of(
        (Evidence(each.address) for each in state.instances() if each.status == "tainted"),
        clean="No object is tainted.",
        found="The next apply replaces these tainted objects.",
        fix=f"Untaint each healthy one {how}. Save the data of the others before you apply.",
    )


def deposed(case: Case) -> Verdict:
    if not isinstance(state := case.facts.state, State):
        return without_state(state)
    return warn_of(
        (Evidence(each.address) for each in state.instances() if each.status == "deposed"),
        clean="No object is deposed.",
        found="Unfinished replacements left old objects behind.",
        fix="Make sure that nothing uses the old objects, then plan and apply to destroy them.",
    )
