"""What the page and the API say about a diff of code."""

from apps.console.code.lines import visible
from iacportal.tf.code_diff.model import CodeDiff, FileDiff
from iacportal.tf.masking.scrubber import HIDDEN

_KINDS = {
    "values": "It holds values, so only their names are shown.",
    "secret": "It looks like a key or a secret, so its content is not shown.",
    "state": "It holds a state or a plan, so its content is not shown.",
    "binary": "It is binary.",
    "lfs": "It is kept in Git LFS, so its content is not shown.",
}
_UNIT = (
    "Values such as Terragrunt's inputs and locals can be secrets, so they are hidden, even where "
    "they changed. Read them in the repository."
)


def diff_notes(diff: CodeDiff) -> list[str]:
    notes = []
    if diff.base_run is None:
        notes.append("The portal had not applied this stack yet, so all of its code is listed.")
    elif diff.base_is_gone:
        notes.append(
            f"Commit {diff.base_commit[:8]} of run {diff.base_run} is no longer in the repository, "
            "as after a force push. There is nothing to compare with, so all of the code is "
            "listed, and nothing that was removed."
        )
    return [*notes, *map(visible, diff.notes)]


def file_notes(file: FileDiff) -> list[str]:
    notes = [_KINDS[file.kind]] if file.kind in _KINDS else []
    if not notes and file.path.endswith(".hcl") and any(HIDDEN in each.text for each in file.lines):
        notes.append(_UNIT)
    return [*notes, *map(visible, file.notes)]
