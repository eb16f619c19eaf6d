from apps.fleet.readiness.evidence import EXAMINED_WITHIN, Evidence
from apps.fleet.readiness.verdicts import Judgement, day, unknown

_EXAMINE = "Run the doctor from the Health tab."


def unseen(evidence: Evidence, what: str) -> Judgement:
    """Why the doctor has nothing to say of the stack's `what`."""
    if (last := evidence.last_examination) is None:
        return unknown("The doctor has not examined the stack.", _EXAMINE)
    if evidence.examination is None:
        age = f"is more than {EXAMINED_WITHIN.days} days old"
        return unknown(f"The doctor's last report, of {day(last.at)}, {age}.", _EXAMINE)
    fix = "Deal with the failures on the Health tab, and run the doctor again."
    return unknown(f"On {day(last.at)}, the doctor could not read the stack's {what}.", fix)
