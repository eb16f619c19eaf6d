"""The code beside a plan, as JSON."""

from collections.abc import Iterator

from ninja import Field, Schema

from apps.console.code.lines import hunks, visible
from apps.console.code.wording import diff_notes, file_notes
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Router
from apps.core.errors import NotFound
from apps.plans.code import code_of
from apps.runs.selectors import run_get
from iacportal.tf.code_diff.model import CodeDiff, FileDiff, Kind, Status

router = Router()


class CodeFileOut(Schema):
    path: str
    old_path: str = Field(description="Empty unless it was renamed")
    status: Status
    kind: Kind
    notes: list[str]
    added: int
    removed: int
    diff: str = Field(description="Unified hunks, masked")
    commands: list[str] = Field(description="The provisioners and hooks that are new or changed")
    left_out: str = Field(description="Why some or all of it is missing; usually empty")


class CodePlaceOut(Schema):
    path: str
    first_line: int
    last_line: int
    removed: bool = Field(description="The lines are those of the earlier commit")


class CodeOut(Schema):
    commit: str = Field(description="Empty for uploaded code")
    base_run: int | None = Field(description="Null before the stack's first apply")
    base_commit: str
    base_is_gone: bool = Field(description="If so, all of the code is listed as added")
    notes: list[str]
    complete: bool
    problem: str = Field(description="What is missing besides the files that are `left_out`")
    files: list[CodeFileOut]
    resources: dict[str, list[CodePlaceOut]] = Field(
        description="By address without keys: its block, then the module calls that lead to it"
    )


@router.get("/runs/{run_id}/code", response=CodeOut)
def get_code(request: ApiRequest, run_id: int, since: int | None = None) -> CodeOut:
    """How the files that the stack reads have changed since its last apply, masked.

    With `since`, they are compared with those of that earlier, approved plan.
    """
    if (diff := code_of(run_get(request.auth, run_id), earlier=since)) is None:
        compared = f" that was compared with run {since}" if since is not None else ""
        raise NotFound(
            f"Run {run_id} has no code{compared}. Plans and previews get it as they end, and an "
            "old run's may have been pruned."
        )
    return code_out(diff)


def code_out(diff: CodeDiff) -> CodeOut:
    return CodeOut(
        commit=diff.commit,
        base_run=diff.base_run,
        base_commit=diff.base_commit,
        base_is_gone=diff.base_is_gone,
        notes=diff_notes(diff),
        complete=diff.is_complete,
        problem=diff.problem,
        files=list(map(_file_out, diff.files)),
        resources={
            address: [
                CodePlaceOut(
                    path=visible(p.path), first_line=p.first, last_line=p.last, removed=p.is_old
                )
                for p in places
            ]
            for address, places in diff.places.items()
        },
    )


def _file_out(file: FileDiff) -> CodeFileOut:
    return CodeFileOut(
        path=visible(file.path),
        old_path=visible(file.old_path),
        status=file.status,
        kind=file.kind,
        notes=file_notes(file),
        added=file.added,
        removed=file.removed,
        diff="".join(_unified(file)),
        commands=list(map(visible, file.commands)),
        left_out=file.left_out,
    )


def _unified(file: FileDiff) -> Iterator[str]:
    for hunk in hunks(file.lines):
        old, new = [each.old for each in hunk if each.old], [each.new for each in hunk if each.new]
        yield f"@@ -{min(old, default=0)},{len(old)} +{min(new, default=0)},{len(new)} @@\n"
        yield from (f"{line.op}{visible(line.text)}\n" for line in hunk)
