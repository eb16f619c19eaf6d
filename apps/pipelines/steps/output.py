"""What a step said, released to the log once the scrubber knows that step's secrets."""

from collections.abc import Sequence

from apps.pipelines.errors import JobFailed
from apps.pipelines.steps.context import JobContext
from iacportal.tf.engine.session import Result
from iacportal.tf.formats import events
from iacportal.tf.formats.events import Diagnostic, Event, EventReader

MAX_DIAGNOSTICS = 50


def events_of(result: Result) -> list[Event]:
    return EventReader(result.stdout).read(final=True)


def release(context: JobContext, result: Result, said: Sequence[Event]) -> list[Diagnostic]:
    """Log all that was held back, and return the diagnostics among it, errors first."""
    said = context.masking.screened([*said, *events.stderr_events(result.stderr)])
    context.reporter.log(events.withheld_text(said, context.scrubber))
    diagnostics = events.diagnostics(said, context.scrubber)
    for each in diagnostics:
        lines = [f"{each.severity.title()}: {headline(each)}", *each.detail.splitlines()]
        context.reporter.log(line for line in lines if line.strip())
    return sorted(diagnostics, key=lambda each: each.severity != "error")[:MAX_DIAGNOSTICS]


def record_lock_wait(context: JobContext, said: Sequence[Event], *, in_portal: bool) -> None:
    """The portal's backend times waits itself. For any other, the engine's events must do."""
    context.reporter.update(lock_timed_out=events.lock_timed_out(said))
    if not in_portal and (seconds := events.lock_wait_estimate(said)):
        context.reporter.update(lock_wait_seconds=seconds, lock_wait_is_estimate=True)


def failure(what: str, result: Result, diagnostics: Sequence[Diagnostic]) -> JobFailed:
    errors = [each for each in diagnostics if each.severity == "error"]
    if not errors:
        return JobFailed(f"{what} failed with exit code {result.exit_code}. See the log.")
    # An error that points into the code says more than the general one printed before it.
    first = next((each for each in errors if each.file), errors[0])
    detail = " ".join(first.detail.split("\n\n")[0].split())[:400]
    more = f" ({len(errors) - 1} more below.)" if len(errors) > 1 else ""
    message = f"{what} failed: {headline(first)}. {detail}".strip()
    return JobFailed(message + more, diagnostics)


def headline(diagnostic: Diagnostic) -> str:
    place = f" in {diagnostic.file}, line {diagnostic.line}" if diagnostic.file else ""
    return f"{diagnostic.summary.splitlines()[0].rstrip('.') if diagnostic.summary else ''}{place}"
