"""`tfops apply --plan`: the gate, then the engine on the snapshot that passed it."""

from pathlib import Path

from click import style

from iacportal.phrases import first_few
from iacportal.tf.formats.events import Progress
from iacportal.tf.review.plan_review import review_plan
from iacportal.tf.review.wording import summary_line
from iacportal.tfops import gate, inputs
from iacportal.tfops.engine import Engine, open_engine
from iacportal.tfops.execution_mode import require_local_execution
from iacportal.tfops.failures import diagnostics_of, diagnostics_text
from iacportal.tfops.flags import Flags
from iacportal.tfops.outcome import Exit, Failure, Reply, tell
from iacportal.tfops.reading import learn_state_secrets, write_failure
from iacportal.tfops.review import review_reply
from iacportal.tfops.sidecar import read_sidecar
from iacportal.tools.capabilities import apply_flags

_MAX_NAMED = 5


def run_apply(flags: Flags, file: Path) -> Reply:
    with open_engine(flags.stopper, "apply") as engine:
        sidecar = read_sidecar(file)
        extra_flags = inputs.permitted_flags("apply")
        snapshot = gate.take_snapshot(engine, file, sidecar)
        require_local_execution(engine)
        plan = gate.checked_plan(engine, snapshot, sidecar)
        gate.pin_variables(engine, plan, sidecar)
        review = review_plan(plan, scrubber=engine.scrubber)
        refused = gate.refused_findings(review)
        named = first_few([f"{each.rule} on {each.address}" for each in refused], _MAX_NAMED)
        if refused and not flags.force:
            raise Failure(
                f"The plan is refused for {named}.",
                "Read those findings. Resolve them and plan again, or accept them with --force.",
                Exit.REFUSED,
                review_reply(review, applied=False),
            )
        if refused:
            tell(f"Note: --force passes {named}.")
        keys = {"dry_run": flags.dry_run, "sha256": sidecar.sha256, "forced": refused}
        if flags.dry_run:
            closing = "The plan passes the checks. Nothing was changed."
            return review_reply(review, closing, applied=False, **keys)
        tell(summary_line(review))
        reply = _apply(engine, snapshot, extra_flags)
    reply.keys |= keys | {"summary": review.summary, "findings": review.findings}
    return reply


def _apply(engine: Engine, snapshot: Path, env: dict[str, str]) -> Reply:
    step = engine.follow(
        "apply", "-json", "-input=false", *apply_flags(engine), str(snapshot), env=env
    )
    progress = Progress()
    for event in step.events:
        progress.update(event)
    resources = {engine.scrubber.text(name): each for name, each in progress.resources.items()}
    if step.exit_code:
        failure = write_failure(engine, step, "apply", resources)
        failure.reply.keys |= {"applied": False, "resources": resources}
        raise failure
    warnings = []
    if any(event.diagnostic for event in step.events):
        # One may quote a secret that this apply has made.
        known = learn_state_secrets(engine)
        warnings = diagnostics_of(engine, step, "apply", secrets_known=known)
    verdict = style(f"Applied. Resources changed: {len(resources):,}.", fg="green", bold=True)
    keys = {"applied": True, "resources": resources, "diagnostics": warnings}
    return Reply(keys, lambda: diagnostics_text(warnings) + verdict)
