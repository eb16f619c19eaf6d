"""Why a plan or an apply failed, in plain words, and what to do next."""

import re
from collections.abc import Mapping, Sequence

from iacportal.tf.diagnosis.causes import CAUSES, REFUSED, UNKNOWN, endings
from iacportal.tf.diagnosis.model import ApplyProgress, Cause, Complaint, Diagnosis, Either, Where
from iacportal.tf.formats.events import Diagnostic, ResourceProgress

__all__ = ["ApplyProgress", "Diagnosis", "Where", "diagnose"]

_PARTLY_APPLIED = "What was done is not rolled back, and this plan must not be used again."
# How the portal passes on an engine's failure. Any other message is in its own words.
_FROM_THE_ENGINE = re.compile(r" failed(: | with exit code )|The engine could not ")


def diagnose(
    diagnostics: Sequence[Diagnostic],
    message: str = "",
    *,
    where: Where,
    progress: Mapping[str, ResourceProgress] | None = None,
    timed_out: bool = False,
    interrupted: bool = False,
    killed: bool = False,
    state_unsaved: bool = False,
    engine: str = "terraform",
) -> Diagnosis:
    """Parts of the input are quoted in the result, so all of it must be scrubbed already.

    `progress` is an apply's `Progress.resources`. `killed` is for an apply that had no chance
    to save its state, and `state_unsaved` for one that left an `errored.tfstate`. `engine` is
    the program that suggested commands name.
    """
    errors = [_complaint(each) for each in diagnostics if each.severity == "error"]
    known = {
        endings.STATE_WRITE_FAILED.id: state_unsaved,
        endings.KILLED.id: killed,
        endings.TIMED_OUT.id: timed_out,
        endings.INTERRUPTED.id: interrupted,
    }
    overall = Complaint(" ".join(message.split()))
    cause, complaints = _first_fit(errors, overall, known, where)
    facts = {"engine": engine, **cause.particulars(complaints)}
    steps = [getattr(step, where) if isinstance(step, Either) else step for step in cause.steps]
    explanation = cause.explanation.format_map(facts)
    report = _report(progress) if progress else None
    if report and (report.done or report.cut_short):
        explanation = f"{explanation} {_PARTLY_APPLIED}"
    return Diagnosis(
        cause=cause.id,
        title=cause.title,
        explanation=explanation,
        steps=[step.format_map(facts) for step in steps if step],
        evidence=message if overall in complaints else "",
        snippet=facts.get("snippet", ""),
        progress=report,
    )


def _complaint(error: Diagnostic) -> Complaint:
    place = f"{error.file}:{error.line}" if error.file and error.line else error.file
    return Complaint(" ".join(f"{error.summary} {error.detail}".split()), error.address, place)


def _first_fit(
    errors: list[Complaint], message: Complaint, known: Mapping[str, bool], where: Where
) -> tuple[Cause, list[Complaint]]:
    for cause in (each for each in CAUSES if where in each.places):
        signs = re.compile("|".join(cause.signs))
        # The message often repeats the first error, so it counts only where no error fits.
        fitting = [error for error in errors if signs.search(error.text)]
        if fitting or known.get(cause.id) or signs.search(message.text):
            return cause, fitting or [message]
    is_the_portals = where == "portal" and not _FROM_THE_ENGINE.search(message.text)
    if is_the_portals and message.text and not errors:
        return REFUSED, [message]
    return UNKNOWN, errors or [message]


def _report(progress: Mapping[str, ResourceProgress]) -> ApplyProgress:
    def that_are(status: str) -> list[str]:
        return sorted(address for address, each in progress.items() if each.status == status)

    return ApplyProgress(
        done=that_are("done"),
        failed=that_are("failed"),
        cut_short=that_are("running"),
        not_started=that_are("pending"),
    )
