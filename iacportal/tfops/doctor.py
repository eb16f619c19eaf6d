"""`tfops doctor`: the portal's checks for this folder. Any report is a success of the command."""

from collections.abc import Iterator
from contextlib import ExitStack

from click import format_filename, style

from iacportal.tf.doctor import Report, examine
from iacportal.tf.doctor.outputs import state_fact
from iacportal.tf.doctor.report import STATUSES, Check
from iacportal.tf.formats.state import State
from iacportal.tf.masking.secrets import state_secrets
from iacportal.tf.review.wording import visible
from iacportal.tfops import inputs
from iacportal.tfops.engine import open_engine
from iacportal.tfops.facts import add_engine_facts, folder_facts
from iacportal.tfops.files import read_input
from iacportal.tfops.flags import Flags
from iacportal.tfops.outcome import Exit, Failure, Reply
from iacportal.tfops.states import STATE_HINT

_COLOURS = {"pass": "green", "note": "cyan", "warn": "yellow", "fail": "red", "skipped": None}


def run_doctor(flags: Flags) -> Reply:
    given = None if flags.state is None else state_fact(read_input(flags.state, STATE_HINT))
    facts = folder_facts()
    with ExitStack() as stack:
        try:
            engine = stack.enter_context(open_engine(flags.stopper, "plan"))
        except Failure as failure:
            if failure.code != Exit.NO_ENGINE:
                raise
            facts.engine_fix = f"{failure.error} {failure.hint}"
            binary, scrubber = None, inputs.folder_scrubber(inputs.root_module("tofu"), "plan")
        else:
            add_engine_facts(facts, engine)
            binary, scrubber = format_filename(engine.binary), engine.scrubber
        if given is not None:
            facts.state = given
        if isinstance(facts.state, State):
            scrubber.add(state_secrets(facts.state))
        report = examine(facts, scrubber)
    if flags.stopper.requested:
        raise flags.stopper.failure()
    keys: dict[str, object] = {
        "status": report.status,
        "binary_found": binary is not None,
        "binary": binary,
        "engine": facts.engine,
        "config_files": report.inventory.config_files,
        "checks": report.checks,
        "inventory": report.inventory,
    }
    return Reply(keys, lambda: "\n".join(_report_lines(report)))


def _report_lines(report: Report) -> Iterator[str]:
    for title, checks in report.groups():
        yield style(title, bold=True, underline=True)
        for check in checks:
            yield from _check_lines(check)
        yield ""
    counts = (f"{count} {status}" for status in STATUSES if (count := report.count(status)))
    yield style(f"Checks: {', '.join(counts)}.", fg=_COLOURS[report.status], bold=True)


def _check_lines(check: Check) -> Iterator[str]:
    label = style(f"{check.status:<8}", fg=_COLOURS[check.status], bold=True)
    yield f"  {label}{check.title}: {visible(check.summary)}"
    details = [": ".join(filter(None, [each.place, each.text])) for each in check.evidence]
    if check.fix:
        details.append(f"Fix: {check.fix}")
    for line in "\n".join(details).splitlines():
        yield f"{'':<12}{visible(line)}"
