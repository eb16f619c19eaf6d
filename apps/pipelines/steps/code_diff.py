"""The code beside a plan: how the watched files differ from those of an earlier plan."""

import logging
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.root import RootModule
from apps.pipelines.steps.seal import Watched
from iacportal import git
from iacportal.git.errors import listed
from iacportal.tf.code_diff.comparing import Comparison, Side, compare
from iacportal.tf.code_diff.model import Base, CodeDiff
from iacportal.tf.code_diff.showing import shown
from iacportal.tf.code_diff.snapshots import Snapshot, snapshot_of
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.plan_review import Review

logger = logging.getLogger(__name__)

_FAILED = "The worker could not compare the code."


@dataclass(frozen=True)
class Draft:
    """A diff that still holds its secrets."""

    heading: CodeDiff
    comparison: Comparison | None


def draft(
    job: JobContext,
    repository: git.Remote,
    root: RootModule,
    watched: Callable[[], Watched],
    base: Base | None,
) -> Draft:
    """Git's part and the parser's, for which the engine need not wait."""
    heading = CodeDiff()
    if base:
        heading.base_run, heading.base_commit = base.run, base.commit
    try:
        return Draft(heading, _compare(job, repository, root, watched(), base, heading))
    except git.GitError as error:
        return Draft(replace(heading, problem=f"{_FAILED} {error}"), None)
    except Exception:
        # A file that trips a parser must not keep the stack from being planned.
        logger.exception("Run %s: the code could not be compared", job.run.id)
        return Draft(replace(heading, problem=_FAILED), None)


def finish(job: JobContext, draft: Draft, review: Review) -> CodeDiff:
    """Only once the plan has been read, since that teaches the scrubber its secrets."""
    if draft.comparison is None:
        heading, scrub = draft.heading, job.scrubber.text
        return replace(heading, problem=scrub(heading.problem), notes=[])
    addresses = [change.address for change in (*review.changes, *review.drift)]
    return shown(draft.heading, draft.comparison, addresses, job.scrubber)


def with_moved_modules(diff: CodeDiff, base: Base | None, downloads: Mapping[str, str]) -> CodeDiff:
    """Or "nothing has changed" would be taken to cover them."""
    before = base.downloads if base else {}
    moved = [
        key.removeprefix("module:")
        for key, checksum in downloads.items()
        if key.startswith("module:") and before.get(key, checksum) != checksum
    ]
    note = f"Code from outside the repository has changed, and is not shown: {listed(moved)}."
    return replace(diff, notes=[*diff.notes, note]) if moved else diff


def findings_on(diff: CodeDiff) -> list[Finding]:
    """So that it is also said where plans are approved together, and in the API's review."""
    if diff.is_complete:
        return []
    left_out = (
        f"Left out: {listed([each.path for each in diff.left_out])}." if diff.left_out else ""
    )
    parts = ["The code beside this plan is incomplete.", diff.problem, left_out]
    return [Finding("code-incomplete", "notice", "", " ".join(filter(None, parts)))]


def _compare(
    job: JobContext,
    repository: git.Remote,
    root: RootModule,
    watched: Watched,
    base: Base | None,
    heading: CodeDiff,
) -> Comparison:
    """Notes in `heading` the commit, and what has become of the base."""
    stack, submodules = job.stack, _Submodules(job)
    heading.commit = "" if job.spec.source.is_uploaded else watched.commit
    source = [root.unit.local_source] if root.unit and root.unit.local_source else []
    new = snapshot_of(job.remote, watched.commit, watched.ids, submodules.open)
    old, old_path = Snapshot(), base.path if base else stack.path
    if base:
        try:
            old = snapshot_of(repository, base.commit, base.watched, submodules.reopen)
        except git.RefMissing:
            heading.base_is_gone = True
        else:
            if heading.commit and not _descends(repository, watched.commit, base.commit):
                heading.notes.append(
                    f"Commit {base.commit[:8]} is not in this commit's history, as after a force "
                    "push. The files of the two are compared all the same."
                )
    if old_path != stack.path:
        heading.notes.append(f"The stack's folder has moved from {old_path} to {stack.path}.")
    for snapshot in (old, new):
        snapshot.leave_out(watched.documentation.covers)
    declared = root.module.variables
    return compare(
        Side(snapshot=old, folders=[old_path, *source]),
        Side(snapshot=new, folders=[stack.path, *source]),
        given_files=[
            posixpath.join(folder, name)
            for folder in (stack.path, old_path)
            for name in (*stack.var_files, *stack.backend_files)
        ],
        variables=declared,
        secret_variables={
            *(name for name, origin in job.spec.secrets.origins.items() if origin.peak),
            *(name for name, each in declared.items() if each.sensitive or each.ephemeral),
        },
    )


def _descends(remote: git.Remote, commit: str, earlier: str) -> bool:
    return commit == earlier or remote.merge_base(earlier, commit) == earlier


class _Submodules:
    """The old side is read only from addresses that the checkout has already used."""

    def __init__(self, job: JobContext) -> None:
        self._admit = job.egress.admit_submodule
        self._opened: dict[tuple[str, str], git.Remote] = {}

    def open(self, parent: git.Remote, commit: str, path: str) -> git.Remote | None:
        if (url := parent.submodule_urls(commit).get(path)) is None:
            return None
        self._opened[parent.url, path] = parent.submodule(url, self._admit)
        return self._opened[parent.url, path]

    def reopen(self, parent: git.Remote, _: str, path: str) -> git.Remote | None:
        return self._opened.get((parent.url, path))
