"""What earlier runs and probes found."""

from iacportal.tf.doctor.case import Case, Verdict, quoted, skipped
from iacportal.tf.doctor.facts import LastRun, Unknown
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
    results = case.facts.probes
    if isinstance(results, Unknown):
        return skipped(results, "")
    if not results:
        return skipped(None, "no boundary probe has run")
    failed = [
        Evidence(": ".join(filter(None, (each.name, each.detail))))
        for each in results
        if not each.passed
    ]
    if not failed:
        return Verdict("pass", "Every boundary probe passed.", [Evidence(p.name) for p in results])
    fix = "Correct the rule that each one tests, then run the probes again."
    return Verdict("fail", f"{len(failed)} of {len(results)} boundary probes failed.", failed, fix)


def _last(run: LastRun | Unknown | None, noun: str, fix: str) -> Verdict:
    if not isinstance(run, LastRun):
        return skipped(run, "no history of runs is kept here")
    if run.outcome == "none":
        return skipped(None, f"there has been no {noun} yet")
    status, ending = _ENDINGS[run.outcome]
    summary = run.summary or f"The last {noun} {ending}."
    advice = "" if status == "pass" else run.fix or fix
    return Verdict(status, summary, quoted(run.diagnostics), advice)
