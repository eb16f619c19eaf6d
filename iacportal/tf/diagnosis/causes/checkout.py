"""What a job's checkout lacks."""

from iacportal.tf.diagnosis.model import START, Cause

CAUSES = (
    Cause(
        "ref_missing",
        "The branch, tag or commit does not exist",
        "The repository answered, so its address and credential are right, but it has nothing of "
        "that name.",
        [
            "Push the branch. If it was renamed, have the stack's administrator correct it in the "
            "stack's settings.",
            "Plan again.",
        ],
        signs=[rf"{START}\S+ has no branch, tag or commit "],
        places=("portal",),
    ),
    Cause(
        "lfs_unavailable",
        "A file in Git LFS could not be fetched",
        "Git holds only a pointer to this file, and a pointer is never used in its place.",
        [
            "If the host lacks the content, run `git lfs push --all` where the file was committed.",
            "If it refused access, it needs a credential that can read it. A portal administrator "
            "saves the repository's own, and the stack's administrator one for another host, "
            "under Settings → Module credentials.",
            "Plan again.",
        ],
        signs=[r"Cannot fetch .* from Git LFS\. "],
        places=("portal",),
    ),
    Cause(
        "not_checked_out",
        "A file that was left out was read",
        "Submodules, LFS files and large files are checked out only where the stack's code names "
        "them. Elsewhere, a link to itself stands in for each, and the log lists them.",
        ["Have the stack's administrator add the path to its extra watched paths.", "Plan again."],
        signs=[
            r"(?i)too many levels of symbolic links|EvalSymlinks: too many links",
            r'function "file(exists|set)" failed: failed to stat',
        ],
        places=("portal",),
    ),
)
