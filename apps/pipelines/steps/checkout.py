"""From the spec's source to a workdir that holds one commit."""

from dataclasses import dataclass

from django.conf import settings

from apps.pipelines.errors import JobFailed
from apps.pipelines.steps.commands import before_plan
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.repository_files import write_repository_files
from apps.pipelines.steps.root import RootModule
from iacportal.code_upload import UploadError, unpack
from iacportal.git import Commit
from iacportal.git.uploaded import UploadedRemote
from iacportal.tf.policy.findings import Finding


@dataclass(frozen=True)
class Checkout:
    root: RootModule
    commit: str
    findings: list[Finding]


def fetch_code(job: JobContext) -> Checkout:
    """Fill the workdir from the spec's source."""
    stack = job.stack
    commit = _uploaded(job) if job.spec.source.is_uploaded else _fetched(job)
    root = RootModule(job.folder.workdir, stack)
    findings = write_repository_files(job, commit.id)
    before_plan(job)
    if root.workdir.is_dir(stack.path):
        # A committed one could name another backend or bring its own providers.
        root.remove(".terraform")
        # A Terragrunt unit's are known only once its source is there.
        if not root.workdir.exists(root.path("terragrunt.hcl")):
            job.portal.store_inputs(root.module.variables.values())
    return Checkout(root, commit.id, findings)


def _fetched(job: JobContext) -> Commit:
    commit = job.remote.fetch(job.run.ref or f"refs/heads/{job.stack.branch}")
    job.portal.store_commit(commit)
    job.log(f"Commit {commit.id[:12]}")
    return commit


def _uploaded(job: JobContext) -> Commit:
    """From here on, `job.remote` has only this commit. It is in no repository, so is not stored."""
    job.log("Uploaded code, which can never be applied")
    job.remote = uploaded = UploadedRemote(job.remote, job.folder.path / "uploaded")
    archive, limit = job.portal.read_upload(), settings.MAX_UPLOAD_BYTES
    try:
        return uploaded.commit(unpack(archive, max_bytes=limit, on_progress=job.raise_if_stopped))
    except UploadError as error:
        raise JobFailed(str(error)) from None
