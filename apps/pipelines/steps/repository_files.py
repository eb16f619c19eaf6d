"""The repository's files for one stack: whole where it reads them, and cheap elsewhere."""

from functools import partial

from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.root import ERRORED_STATE, PORTAL_FILES
from apps.pipelines.steps.watched_files import watched_files
from iacportal import git
from iacportal.git.errors import listed
from iacportal.tf.language.reads import Files
from iacportal.tf.language.reads.paths import NamedPaths
from iacportal.tf.policy.findings import Finding
from iacportal.tools.lockfile import LOCK_FILE

# What a job itself adds, changes or takes away between its plan and its verification.
_JOBS_OWN = (
    ".terraform",
    ".terragrunt-cache",
    LOCK_FILE,
    ERRORED_STATE,
    *PORTAL_FILES,
    *("terraform.tfvars", "terraform.tfvars.json", "*.auto.tfvars", "*.auto.tfvars.json"),
)


def write_repository_files(job: JobContext, commit: str) -> list[Finding]:
    is_unit = job.remote.tree(commit).file_id(f"{job.stack.path}/terragrunt.hcl") is not None
    options = git.CheckoutOptions(
        uses=partial(_used_paths, job, commit),
        admit=job.egress.admit_submodule,
        sandbox=job.sandbox if job.spec.limits.watches_hosts else None,
        ignored=_JOBS_OWN,
        # Terragrunt copies all that comes before the `//` of a local source.
        is_copied=is_unit,
    )
    done = job.remote.checkout(commit, job.folder.workdir.path, options)
    if done.left_out:
        job.log(
            f"Not checked out, as the stack's code does not name them: {listed(done.left_out)}. "
            "If it reads one, an administrator can add that to its extra watched paths."
        )
    if not done.dropped_links:
        return []
    message = f"Links that lead outside the repository were left out: {listed(done.dropped_links)}."
    job.log(message)
    return [Finding("outside-link", "notice", "", message)]


def _used_paths(job: JobContext, commit: str) -> list[str]:
    stack, files = job.stack, Files(job.remote)
    named = NamedPaths(files, commit, job.remote.tree(commit).resolve(stack.path) or stack.path)
    for command in (*stack.before_plan, *stack.after_plan):
        named.note(command, "command")
    return [*watched_files(files, commit, stack, job.spec.variables["plan"]).paths, *named.found]
