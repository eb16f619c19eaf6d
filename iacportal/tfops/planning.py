"""`tfops plan`: a refreshed plan, reviewed, and perhaps saved with its sidecar."""

import hashlib
import shlex
from contextlib import suppress
from pathlib import Path

import click

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.events import diagnostics
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import members
from iacportal.tf.review.check_blocks import only_reruns_checks
from iacportal.tf.review.plan_review import review_plan
from iacportal.tfops import inputs
from iacportal.tfops.engine import Engine, open_engine
from iacportal.tfops.execution_mode import require_local_execution
from iacportal.tfops.failures import diagnostics_text, failure_of
from iacportal.tfops.files import write_private
from iacportal.tfops.flags import Flags
from iacportal.tfops.outcome import Failure, Reply
from iacportal.tfops.reading import learn_state_secrets, show_plan
from iacportal.tfops.review import review_reply
from iacportal.tfops.sidecar import FORMAT_VERSION, Sidecar, sidecar_path

_PLAN = ("plan", "-json", "-input=false", "-refresh=true", "-detailed-exitcode")
_UNCHANGED, _CHANGED = 0, 2


def run_plan(flags: Flags, save_as: Path | None) -> Reply:
    with open_engine(flags.stopper, "plan") as engine:
        if save_as:
            _check_destination(save_as)
        require_local_execution(engine)
        file, var_files = engine.scratch / "plan", inputs.auto_file_hashes()
        step = engine.follow(*_PLAN, f"-out={file}", env=inputs.permitted_flags("plan"))
        if step.exit_code not in (_UNCHANGED, _CHANGED):
            # A plan that failed half-way is still written, with the secrets read until then.
            with suppress(Failure, TfError):
                show_plan(engine, file)
            learn_state_secrets(engine)
            raise failure_of(engine, step, "plan")
        modes = dict(inputs.extra_flags("plan"))
        plan = show_plan(engine, file)
        constants = {name: members(plan.variables, name).get("value") for name in engine.constants}
        review = review_plan(plan, scrubber=engine.scrubber, destroy="destroy" in modes)
        is_idle = only_reruns_checks(plan, refresh_only="refresh-only" in modes)
        warnings = diagnostics(step.events, engine.scrubber)
        keys: dict[str, object] = {
            "source": "engine",
            "refresh": True,
            "has_changes": step.exit_code == _CHANGED and not is_idle,
            "diagnostics": warnings,
        }
        closing = "Nothing was saved or changed."
        if save_as:
            keys |= _save(engine, file.read_bytes(), save_as, var_files, constants)
            closing = f"To apply it: tfops apply --yes --plan {shlex.quote(str(keys['plan_file']))}"
    return review_reply(review, diagnostics_text(warnings) + closing, **keys)


def _check_destination(path: Path) -> None:
    if not path.parent.is_dir():
        raise Failure(f"The folder {path.parent} does not exist.", "Create it, and plan again.")
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if file.read(2) in (b"", b"PK") or sidecar_path(path).exists():
                return
    raise Failure(f"{path} exists, and is not a plan.", "Give --save-plan another name.")


def _save(
    engine: Engine, plan: bytes, path: Path, var_files: dict[str, str], constants: dict[str, Json]
) -> dict[str, str]:
    ephemeral = {name for name, each in engine.module.variables.items() if each.ephemeral}
    sidecar = Sidecar(
        format_version=FORMAT_VERSION,
        sha256=hashlib.sha256(plan).hexdigest(),
        refresh=True,
        engine=engine.name,
        engine_version=engine.version,
        var_files=var_files,
        ephemeral_variables=sorted(ephemeral & dict(inputs.given_variables("plan")).keys()),
        constants=constants,
    )
    try:
        write_private(path, plan)
        write_private(sidecar_path(path), jsontext.encode(sidecar) + b"\n")
    except OSError as error:
        raise Failure(
            f"Cannot save the plan as {path}: {error.strerror}.",
            "Give --save-plan a name in a folder that you can write to.",
        ) from None
    return {
        "plan_file": click.format_filename(path),
        "sidecar": click.format_filename(sidecar_path(path)),
        "sha256": sidecar.sha256,
    }
