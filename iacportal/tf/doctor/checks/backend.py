"""Where the state is kept, and who holds its lock."""

from datetime import UTC

from iacportal.tf.doctor.case import Case, Verdict, quoted, skipped
from iacportal.tf.doctor.facts import Lock, Step
from iacportal.tf.doctor.report import Evidence

_LOCKING_FIXES = {
    "s3": "Set `use_lockfile = true` in the backend block, or `dynamodb_table` before 1.10.",
    "http": "Set `lock_address` and `unlock_address` in the backend block.",
    "consul": "Remove `lock = false` from the backend block.",
    "oss": "Set `tablestore_endpoint` and `tablestore_table` in the backend block.",
}


def kind(case: Case) -> Verdict:
    backend = case.backend
    if backend.managed:
        return Verdict("pass", "The portal keeps the state.")
    if backend.type == "local":
        fix = "Move it to a shared backend if more than one person or machine applies."
        return Verdict("warn", "The state is a file on one machine.", _declaration(case), fix)
    return Verdict("pass", f"The state is in a backend of type {backend.type}.", _declaration(case))


def reachable(case: Case) -> Verdict:
    step = case.facts.reachable
    if not isinstance(step, Step):
        return skipped(step, "the backend was not contacted")
    if step.ok:
        return Verdict("pass", "The backend answers.")
    fix = "Check its address, the credentials for it, and the network in between."
    return Verdict("fail", "The backend cannot be reached.", quoted(step.diagnostics), fix)


def own_state(case: Case) -> Verdict:
    if (problem := case.facts.shared_state) is None:
        return skipped(None, "it takes a portal that has reached the backend")
    if not problem:
        return Verdict("pass", "No other stack has a claim to this state.")
    summary, _, fix = problem.partition(". ")
    return Verdict("fail", f"{summary}. Its plans are blocked.", _declaration(case), fix)


def locking(case: Case) -> Verdict:
    if case.backend.locks or case.backend.managed:
        return Verdict("pass", "The backend locks the state.")
    if case.backend.locks is None:
        return skipped(None, "settings given to `init` decide it")
    summary = "Nothing locks the state, so two applies at once can corrupt it."
    fix = _LOCKING_FIXES.get(case.backend.type, "Use a backend that locks.")
    return Verdict("fail", summary, _declaration(case), fix)


def encryption(case: Case) -> Verdict:
    backend = case.backend
    if backend.encrypted:
        return Verdict("pass", "The state is encrypted at rest.")
    if case.tree.root_module.encryption:
        return Verdict("pass", "The configuration sets up OpenTofu's own encryption.")
    if backend.type in ("s3", "oss"):
        summary = "The backend does not ask for encryption, so the bucket's default applies."
        fix = "Set `encrypt = true` in the backend block."
        return Verdict("warn" if case.facts.backend else "note", summary, _declaration(case), fix)
    if backend.encrypted is None:
        return skipped(None, f"a backend of type {backend.type} does not show how it stores data")
    fix = "Use a backend that encrypts, or a `state` block in OpenTofu's `encryption`."
    return Verdict(
        "warn", "The state and its secrets are stored in clear.", _declaration(case), fix
    )


def lock(case: Case) -> Verdict:
    found = case.facts.lock
    if not isinstance(found, Lock):
        return skipped(found, "the lock was not tried")
    if not found.held:
        return Verdict("pass", "Nobody holds the lock.")
    since = f" since {found.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if found.since else ""
    summary = f"The lock is held by {found.holder or 'someone unnamed'}{since}."
    details = {"Lock ID": found.id, "Operation": found.operation}
    evidence = [Evidence(f"{name}: {value}") for name, value in details.items() if value]
    if found.expected:
        return Verdict("note", summary, evidence, "Wait for that run to end.")
    return Verdict("warn", summary, evidence, _unlocking(case))


def _unlocking(case: Case) -> str:
    if case.backend.managed:
        return "That run's job is gone. Ask for the repair on the stack's page, which releases it."
    if case.backend.type == "pg":
        release = "end its connection at the database: a `pg` lock has no ID"
    elif case.facts.in_portal:
        release = "ask for a force-unlock on the State tab"
    else:
        release = "release the lock with `force-unlock` and its ID"
    return f"Ask the holder. Only when that process has ended for sure, {release}."


def _declaration(case: Case) -> list[Evidence]:
    text = case.backend.address or case.backend.type
    declared = case.tree.root_module.backends[-1:]
    if declared and declared[0].type == case.backend.type:
        return [Evidence(text, declared[0].file, declared[0].line)]
    return [] if text == case.backend.type else [Evidence(text)]
