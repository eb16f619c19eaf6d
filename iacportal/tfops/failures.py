"""What the engine said, scrubbed and explained."""

from collections.abc import Iterator, Mapping, Sequence

from click import style
from msgspec import structs

from iacportal.phrases import first_few
from iacportal.tf.diagnosis import Diagnosis, diagnose
from iacportal.tf.diagnosis.causes import UNKNOWN
from iacportal.tf.doctor.outputs import command_step, validate_step
from iacportal.tf.formats.events import Diagnostic, Event, ResourceProgress, diagnostics
from iacportal.tf.review.wording import visible
from iacportal.tfops.engine import Engine, Step
from iacportal.tfops.inputs import ERRORED_STATE
from iacportal.tfops.outcome import Exit, Failure, Reply

_MAX_NAMED = 20
_WITHHELD = "A message is withheld, as it could not be checked for secrets"


def diagnostics_of(
    engine: Engine, step: Step, command: str, *, secrets_known: bool = True
) -> list[Diagnostic]:
    """`secrets_known` says that the scrubber has learnt whatever the step may have made."""
    stderr = step.stderr.encode()
    if command == "validate":
        raw = validate_step(step.stdout, stderr).diagnostics
    else:
        # Other commands print a state, a plan or an id there.
        stream = step.stdout if command in ("plan", "apply") else b""
        raw = command_step(step.exit_code, stream, stderr).diagnostics
    kept = raw if secrets_known else map(_without_values, raw)
    found = diagnostics((Event(diagnostic=each) for each in kept), engine.scrubber)
    return sorted(found, key=lambda each: each.severity != "error")


def _without_values(diagnostic: Diagnostic) -> Diagnostic:
    """What is said of a resource or an expression can quote its values."""
    if not (diagnostic.address or diagnostic.file):
        return diagnostic
    return structs.replace(diagnostic, summary=_WITHHELD, detail="")


def failure_of(
    engine: Engine,
    step: Step,
    command: str,
    *,
    progress: Mapping[str, ResourceProgress] | None = None,
    secrets_known: bool = True,
) -> Failure:
    stop = engine.stopper.failure() if engine.stopper.requested else None
    code = stop.code if stop else Exit.ERROR
    found = diagnostics_of(engine, step, command, secrets_known=secrets_known and not stop)
    writes = command in ("apply", "import")
    diagnosis = diagnose(
        found,
        where="shell",
        progress=progress,
        timed_out=code == Exit.TIMED_OUT,
        interrupted=stop is not None and code != Exit.TIMED_OUT,
        killed=writes and step.exit_code < 0 and not stop,
        state_unsaved=writes and step.left_state_unsaved and ERRORED_STATE.is_file(),
        engine=engine.name,
    )
    errors = [each for each in found if each.severity == "error"]
    said = f"`{engine.name} {command}` ended with code {step.exit_code}."
    if stop:
        said = stop.error
    elif errors:
        said = f"The engine said: {_headline(errors[0]).rstrip('.')}."
    reply = Reply(
        {"diagnosis": diagnosis, "diagnostics": found},
        lambda: (diagnostics_text(found) + "\n".join(_particulars(diagnosis))).rstrip(),
    )
    explained = diagnosis.cause != UNKNOWN.id
    error = f"{diagnosis.title}. {diagnosis.explanation} {said}" if explained else said
    return Failure(error, " ".join(diagnosis.steps), code, reply)


def diagnostics_text(found: Sequence[Diagnostic]) -> str:
    lines = []
    for each in found:
        colour = "red" if each.severity == "error" else "yellow"
        label = style(f"{each.severity.title()}:", fg=colour, bold=True)
        body = [*each.snippet.splitlines(), *each.detail.splitlines()]
        lines += [f"{label} {visible(_headline(each))}", *(f"  {line}" for line in body), ""]
    return "".join(f"{line}\n" for line in lines)


def _headline(diagnostic: Diagnostic) -> str:
    place = ":".join(map(str, filter(None, [diagnostic.file, diagnostic.line])))
    where = ", ".join(filter(None, [diagnostic.address, place]))
    return f"{diagnostic.summary} ({where})" if where else diagnostic.summary


def _particulars(diagnosis: Diagnosis) -> Iterator[str]:
    for heading, addresses in diagnosis.progress.groups if diagnosis.progress else ():
        yield f"{style(heading, bold=True)}: {visible(first_few(addresses, _MAX_NAMED))}"
    yield from map(visible, diagnosis.snippet.splitlines())
