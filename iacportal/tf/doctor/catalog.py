"""Every check, in the order of a report. Ids are stored and scripted against: never change one."""

from collections.abc import Callable

from iacportal.tf.doctor.case import Case, Verdict
from iacportal.tf.doctor.checks import (
    backend,
    code,
    configuration,
    engine,
    history,
    pinning,
    programs,
    repository,
    state,
)
from iacportal.tf.doctor.report import Group

CHECKS: dict[Group, list[tuple[str, str, Callable[[Case], Verdict]]]] = {
    "engine": [
        ("present", "Engine installed", engine.present),
        ("required-version", "Required version", engine.required_version),
        ("state-writer", "Engine that wrote the state", engine.state_writer),
    ],
    "configuration": [
        ("files", "Configuration files", configuration.files),
        ("init", "Initialisation", configuration.init),
        ("fmt", "Formatting", configuration.fmt),
        ("validate", "Validation", configuration.validate),
        ("tflint", "tflint", configuration.tflint),
        ("variables", "Variable values", configuration.variables),
    ],
    "backend": [
        ("kind", "Kind of backend", backend.kind),
        ("reachable", "Connection", backend.reachable),
        ("own-state", "One stack for the state", backend.own_state),
        ("locking", "Locking", backend.locking),
        ("encryption", "Encryption", backend.encryption),
        ("lock", "Lock holder", backend.lock),
    ],
    "state": [
        ("readable", "State contents", state.readable),
        ("continuity", "Serial and lineage", state.continuity),
        ("tainted", "Tainted objects", state.tainted),
        ("deposed", "Deposed objects", state.deposed),
    ],
    "history": [
        ("last-plan", "Last plan", history.last_plan),
        ("last-apply", "Last apply", history.last_apply),
        ("probes", "Boundary probes", history.probes),
    ],
    "hygiene": [
        ("module-versions", "Module versions", pinning.modules),
        ("provider-versions", "Provider versions", pinning.providers),
        ("lock-file", "Lock file", pinning.lock_file),
        ("state-in-git", "State and plans in git", repository.state_and_plans),
        ("secrets-in-git", "Secrets in var files", repository.var_files),
        ("ignore-all", "Ignored changes", code.ignore_all),
        ("child-providers", "Providers in child modules", code.child_providers),
        ("provisioners", "Provisioners", code.provisioners),
        ("prevent-destroy", "Protection of data stores", code.unprotected_data),
        ("sensitive-outputs", "Secrets in outputs", code.exposed_outputs),
        ("programs", "Programs that it runs", programs.missing),
    ],
}
