"""What earlier runs and probes found."""

from collections.abc import Sequence

from iacportal.tf.doctor.case import Case, Verdict, quoted, skipped
from iacportal.tf.doctor.facts import LastRun, Probe, Unknown
from iacportal.tf.doctor.report import Evidence, Status

_ENDINGS: dict[str, tuple[Status, str]] = {
    "ok": ("pass", "succeeded"),
    "warn": ("warn", "needs attention"),
    "failed": ("fail", "failed"),
}


def last_plan(case: Case) -> Verdict:
    return _last(case.facts.last_plan, "plan", "Deal with the cause, then plan again.")


def last_apply(case: Case) -> Verdict:
    fix = "Part of it may have been done. Deal with the cause, then plan again to see what is left."
    return _last(case.facts.last_apply, "apply", fix)


def probes(case: Case) -> Verdict:
    return probes_verdict(case.facts.probes)


def probes_verdict(results: Sequence[Probe] | Unknown | None) -> Verdict:
    if isinstance(results, Unknown):
        return skipped(results, "")
    if not results:
        return skipped(None, "no boundary probe has run")
    failed = [
        Evidence(": ".join(filter(None, (each.name, each.detail))))
        for each in results
        if each.passed is False
    ]
    if failed:
        summary = f"{len(failed)} of {len(results)} boundary probes failed."
        fix = "Mend what each one tests, or correct the probe. Then run the probes again."
        return Verdict("fail", summary, failed, fix)
    if waiting := [Evidence(each.name) for each in results if each.passed is None]:
        summary = f"{len(waiting)} of {len(results)} boundary probes have no current result."
        fix = "Run the probes again. A result lapses when its probe changes, or after a destroy."
        return Verdict("note", summary, waiting, fix)
    return Verdict("pass", "Every boundary probe passed.", [Evidence(p.name) for p in results])


def _last(run: LastRun | Unknown | None, noun: str, fix: str) -> Verdict:
    if not isinstance(run, LastRun):
        return skipped(run, "no history of runs is kept here")
    if run.outcome == "none":
        return skipped(None, f"there has been no {noun} yet")
    status, ending = _ENDINGS[run.outcome]
    summary = run.summary or f"The last {noun} {ending}."
    advice = "" if status == "pass" else run.fix or fix
    return Verdict(status, summary, quoted(run.diagnostics), advice)
