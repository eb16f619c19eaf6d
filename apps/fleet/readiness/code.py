"""Items on the stack's code: what it pins, and what it protects."""

from apps.fleet.readiness.evidence import Evidence, unseen
from apps.fleet.readiness.verdicts import (
    Judgement,
    failed,
    not_applicable,
    passed,
    some_of,
    unknown,
)
from apps.fleet.uses import Use, engine_pin, modules_of, providers_of
from iacportal.tf.formats.plan import without_keys
from iacportal.tf.formats.toolchain import Toolchain

_LOCK = "Run `init`, and commit `.terraform.lock.hcl`."


def engine(evidence: Evidence) -> Judgement:
    pin = engine_pin(evidence.stack, evidence.code)
    said = f"{pin.how[0].upper()}{pin.how[1:]}."
    if pin.holds is None:
        return unseen(evidence, "code")
    fix = "Name a version in the stack's settings, or give `required_version` an upper bound."
    return passed(said) if pin.holds else failed(said, fix)


def providers(evidence: Evidence) -> Judgement:
    if not (code := evidence.code):
        return unseen(evidence, "code")
    uses = list(providers_of(evidence.stack, code, Toolchain()))
    if loose := _loose(uses):
        return failed(loose, _LOCK)
    lock_file = code.status_of("hygiene.lock-file")
    if lock_file == "warn":
        return failed("The lock file is missing, unreadable or incomplete.", _LOCK)
    if lock_file != "pass" or not code.read_every_module:
        return unseen(evidence, "modules and lock file")
    if not uses:
        return not_applicable("The stack uses no provider.")
    return passed(f"The committed lock file holds {_named(uses)}.")


def modules(evidence: Evidence) -> Judgement:
    if not (code := evidence.code):
        return unseen(evidence, "code")
    uses = list(modules_of(evidence.stack, code, Toolchain()))
    if loose := _loose(uses):
        fix = "Give a registry module a `version`, and a git source `?ref=` with a tag or a commit."
        return failed(loose, fix)
    if not code.read_every_module:
        return unseen(evidence, "modules")
    if not uses:
        return not_applicable("The stack calls no remote module.")
    return passed(f"No module follows a branch or lacks a version: {_named(uses)}.")


def data_stores(evidence: Evidence) -> Judgement:
    if not (code := evidence.code):
        return unseen(evidence, "code")
    status, stores = code.status_of("hygiene.prevent-destroy"), evidence.data_stores
    if status == "warn":
        return failed(
            "The doctor found databases, disks or buckets without `prevent_destroy`. "
            "The Health tab names them.",
            "Add `lifecycle { prevent_destroy = true }` to each.",
        )
    if status != "pass":
        return unseen(evidence, "code")
    if not evidence.has_resource_list and (evidence.has_state or not evidence.state_is_in_portal):
        return unknown("The portal has not listed the stack's resources.", "Plan the stack once.")
    if not stores:
        return not_applicable("The stack manages no database, disk or bucket of a known type.")
    remote = tuple(f"{each.address}." for each in code.inventory.modules if each.kind != "local")
    if foreign := [each for each in stores if without_keys(each).startswith(remote)]:
        return unknown(
            f"The doctor does not look for protection in remote modules, which hold "
            f"{some_of(f'`{each}`' for each in foreign)}.",
            "Check in each module that `prevent_destroy` or deletion protection is on.",
        )
    named = some_of(f"`{each}`" for each in stores)
    return passed(f"Every data store in the code has `prevent_destroy`. The state holds {named}.")


def _loose(uses: list[Use]) -> str:
    said = some_of((f"`{use.name}` {use.pin.how}" for use in uses if not use.pin.holds), "; ")
    return f"{said}." if said else ""


def _named(uses: list[Use]) -> str:
    return some_of(f"`{use.name}` {use.version}".strip() for use in uses)
