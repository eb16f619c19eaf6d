"""`tfops remote plan`: upload the working tree, follow its preview, and show the review."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from iacportal import code_upload
from iacportal.phrases import first_few
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.review.plan_review import Review
from iacportal.tf.review.wording import visible
from iacportal.tfops.flags import Flags
from iacportal.tfops.outcome import Failure, Reply, tell
from iacportal.tfops.remote.client import Client, Unreachable, stack_path
from iacportal.tfops.remote.clone import branch_of, find_clone
from iacportal.tfops.remote.working_tree import WorkingTree
from iacportal.tfops.review import require_unblocked, review_reply
from iacportal.tfops.stopping import Stopped, Stopper

POLL_SECONDS = 0.5
# Long enough for a portal to restart.
PATIENCE_SECONDS = 60
_CHUNK_BYTES = 2**16


class _Terms(Struct):
    repository: str
    path: str
    commits: list[str]
    max_bytes: int


class _Run(Struct):
    id: int
    status: str
    error: str | None = None
    diagnosis: dict[str, Json] | None = None
    diagnostics: list[Json] = []


class _Progress(Struct):
    status: str
    behind: int | None
    log: str
    position: int
    more: bool


def run_remote_plan(flags: Flags, stack: str) -> Reply:
    client, path = Client(), f"{stack_path(stack)}/uploaded-code"
    terms = client.call("GET", path, _Terms)
    tree = _working_tree(terms)
    count, total = len(tree.sizes), code_upload.size_text(sum(tree.sizes.values()))
    size = f"{count:,} file{'' if count == 1 else 's'}, {total}"
    if flags.dry_run:
        lines = [*tree.sizes, f"Would upload {size}, from {tree.root}."]
        files = [name.encode(errors="replace").decode() for name in tree.sizes]
        return Reply({"files": files}, lambda: "\n".join(map(visible, lines)))
    tell(f"Uploading {size}, from {tree.root}")
    body = _Body(code_upload.pack(tree.entries()), flags.stopper)
    query = {"reason": _reason(tree.root)}
    run = client.call("POST", path, _Run, query=query, body=body, seconds=120)
    preview = _Preview(client, run.id)
    try:
        flags.stopper.release()
        return preview.result()
    except Stopped:
        raise preview.cancel(flags.stopper.failure()) from None


def _working_tree(terms: _Terms) -> WorkingTree:
    try:
        tree = WorkingTree(find_clone(terms.repository, terms.commits), terms.max_bytes)
    except code_upload.UploadError as error:
        raise Failure(
            str(error),
            "Have git ignore what is not tracked, or leave folders out with `git sparse-checkout`. "
            "An administrator can raise the size with IACPORTAL_MAX_UPLOAD_MB.",
        ) from None
    if tree.withheld:
        tell(f"States and plans are not uploaded: {first_few(tree.withheld)}")
    if tree.absent_submodules:
        tell(
            "These submodules are not checked out, so not uploaded: "
            f"{first_few(tree.absent_submodules)}. "
            "`git submodule update --init --recursive` gets them."
        )
    if not (tree.sizes and (tree.root / terms.path).is_dir()):
        raise Failure(
            f"{tree.root} lacks the stack's folder, {terms.path}.",
            "Check the stack's name, and that you are in its repository, on a branch that has it.",
        )
    return tree


def _reason(root: Path) -> str:
    branch = branch_of(root).encode(errors="replace").decode()
    return f"Working tree on {branch[:200]}" if branch else "Working tree"


class _Body:
    """With its last byte a run may start. A stop then has to wait for that run's ID."""

    def __init__(self, archive: bytes, stopper: Stopper) -> None:
        self._archive, self._stopper = archive, stopper

    def __len__(self) -> int:
        return len(self._archive)

    def __iter__(self) -> Iterator[bytes]:
        last = len(self) - 1
        for start in range(0, last, _CHUNK_BYTES):
            yield self._archive[start : min(start + _CHUNK_BYTES, last)]
        self._stopper.hold()
        yield self._archive[last:]


class _Preview:
    def __init__(self, client: Client, run_id: int) -> None:
        self._client, self._path, self._name = client, f"/runs/{run_id}", f"Run {run_id}"
        self._url = f"{client.url}{self._path}/"
        self._keys: dict[str, object] = {"run": run_id, "url": self._url}

    def result(self) -> Reply:
        tell(f"{self._name}: {self._url}")
        try:
            self._follow()
            run = self._client.call("GET", self._path, _Run)
            if run.status != "finished":
                raise self._failure(run)
            review = self._client.call("GET", f"{self._path}/changes", Review, seconds=120)
        except Failure as failure:
            failure.hint += f" See {self._url}"
            failure.reply.keys |= self._keys
            raise
        closing = f"This preview of uploaded code can never be applied: {self._url}"
        reply = review_reply(review, closing, **self._keys)
        require_unblocked(review, reply)
        return reply

    def cancel(self, stop: Failure) -> Failure:
        said, hint = f"{self._name} could not be canceled.", f"If it goes on, do so at {self._url}"
        with suppress(Failure):
            self._client.call("POST", f"{self._path}/cancel", _Run, seconds=10)
            said, hint = f"{self._name} is canceled.", stop.hint
        return Failure(f"{stop.error} {said}", hint, reply=Reply(self._keys))

    def _follow(self) -> None:
        position, said = 0, ""
        started = time.monotonic()
        while True:
            progress = self._progress(position)
            position = progress.position
            for line in progress.log.splitlines():
                tell(line)
            if not progress.more:
                return
            # Most are taken at once.
            if progress.status == "queued" and time.monotonic() - started > 2 * POLL_SECONDS:
                awaited = f"run {progress.behind}" if progress.behind else "a free worker"
                if awaited != said:
                    tell(f"Waiting for {awaited}")
                said = awaited
            time.sleep(POLL_SECONDS)

    def _progress(self, position: int) -> _Progress:
        deadline = None
        while True:
            try:
                path = f"{self._path}/progress"
                return self._client.call("GET", path, _Progress, query={"after": position})
            except Unreachable as failure:
                if deadline is None:
                    deadline = time.monotonic() + PATIENCE_SECONDS
                    tell(f"{failure.error} Trying again for {PATIENCE_SECONDS} seconds.")
                if time.monotonic() >= deadline:
                    hint = "The run may go on without this command."
                    raise Failure(failure.error, hint) from None
                time.sleep(2 * POLL_SECONDS)

    def _failure(self, run: _Run) -> Failure:
        ended = "failed" if run.status == "failed" else f"was {run.status}"
        steps = (run.diagnosis or {}).get("steps") or ["Run the command again."]
        reply = Reply({"diagnosis": run.diagnosis, "diagnostics": run.diagnostics})
        error = f"{self._name} {ended}. {run.error or ''}".strip()
        return Failure(error, " ".join(steps), reply=reply)
