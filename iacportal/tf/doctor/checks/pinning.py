"""Whether the same commit gets the same modules and providers tomorrow."""

from iacportal.tf.doctor import sources
from iacportal.tf.doctor.case import Case, Verdict, skipped, warn_of
from iacportal.tf.doctor.facts import Unknown
from iacportal.tf.doctor.report import Evidence
from iacportal.tf.doctor.versions import has_ceiling
from iacportal.tools.lockfile import LOCK_FILE
from iacportal.tools.seeds import REGISTRY_HOSTS

_COMMIT_LOCK = (
    f"In a clone, run `init -backend=false` with the stack's engine. Commit {LOCK_FILE}, and keep "
    "it out of .gitignore."
)


def modules(case: Case) -> Verdict:
    evidence = []
    for block in case.tree.everywhere("module"):
        constraint: str | None = block.text("version")
        if "version" in block.settings and block.value("version") is None:
            constraint = None
        if reason := sources.why_it_moves(block.text("source"), constraint):
            evidence.append(block.evidence(f"module.{block.name} {reason}."))
    return warn_of(
        evidence,
        clean="No module follows a branch or lacks a version.",
        found="Some modules can change without a commit here. The lock file does not hold them.",
        fix="Give a registry module a `version`, and a git source `?ref=` with a tag or a commit.",
    )


def providers(case: Case) -> Verdict:
    evidence = []
    for each in case.providers.needed:
        written = ", ".join(each.constraints)
        if not written:
            evidence.append(each.place.evidence(f"{each.source} has no version constraint."))
        elif not has_ceiling(written) and each.lock is None:
            text = f"{each.source} takes any newer version ({written}), and is not locked."
            evidence.append(each.place.evidence(text))
    return warn_of(
        evidence,
        clean="No provider is unpinned.",
        found="Some providers can jump to a new major version.",
        fix='Give each a constraint such as `version = "~> 5.0"` in `required_providers`.',
    )


def lock_file(case: Case) -> Verdict:
    found, tracked = case.providers, case.facts.tracked
    if found.lock_error:
        evidence = [Evidence(found.lock_error, LOCK_FILE)]
        fix = f"Delete it, since `init` cannot read it either. {_COMMIT_LOCK}"
        return Verdict("warn", "The lock file cannot be read.", evidence, fix)
    if not found.has_lock_file:
        if found.needed:
            summary = "There is no lock file, so providers are neither fixed nor verified."
            return Verdict("warn", summary, [Evidence("Missing", LOCK_FILE)], _COMMIT_LOCK)
        if any(call.code is None for call in case.tree.calls):
            return skipped(None, "the providers of modules that are not here are unknown")
        return Verdict("pass", "No provider is used, so no lock file is needed.")
    if tracked is not None and not isinstance(tracked, Unknown) and LOCK_FILE not in tracked:
        evidence = [Evidence("Not in git", LOCK_FILE)]
        return Verdict("warn", "The lock file is not committed.", evidence, _COMMIT_LOCK)
    if gaps := _lock_gaps(case):
        return Verdict("warn", "The lock file does not cover every provider.", gaps, _COMMIT_LOCK)
    if tracked is None or isinstance(tracked, Unknown):
        return Verdict("note", "The lock file is complete. Whether it is committed is not known.")
    return Verdict("pass", "The lock file is committed, and covers every provider.")


def _lock_gaps(case: Case) -> list[Evidence]:
    own_host = REGISTRY_HOSTS.get(case.facts.engine.name) if case.facts.engine else None
    foreign = set(REGISTRY_HOSTS.values()) - {own_host} if own_host else set()
    gaps = []
    for each in case.providers.needed:
        if each.lock is None:
            gaps.append(each.place.evidence(f"{each.source} is not locked."))
        elif each.lock.address.partition("/")[0] in foreign - each.hosts:
            gaps.append(Evidence(f"{each.source} is locked for the other engine only.", LOCK_FILE))
    return gaps
