"""The calls behind `tfops remote plan`."""

from contextlib import suppress

from django.conf import settings
from ninja import Field, Query, Schema, Status

from apps.console.runs.api.schemas import RunOut
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import RAW_BODY, Body, Router
from apps.core.errors import Invalid
from apps.runs import lifecycle
from apps.runs.models import Job, Run
from apps.runs.queue import jobs_ahead
from apps.runs.selectors import run_get
from apps.runs.uploads import known_commits, require_may_upload, upload_preview_request
from iacportal.code_upload import MAX_FILES

router = Router()

_CHUNKS = 100


class UploadTermsOut(Schema):
    repository: str
    path: str = Field(description="The stack's folder, from the root of the repository")
    commits: list[str] = Field(description="Some of the repository's, to recognise a clone by")
    max_bytes: int = Field(description="Of the archive, and of its files together")
    max_files: int


class UploadedCodeQuery(Body):
    reason: str = Field("", max_length=2000)


class ProgressQuery(Body):
    after: int = Field(0, ge=0, description="The `position` of the previous answer")


class ProgressOut(Schema):
    status: lifecycle.Status
    behind: int | None = Field(description="While it is queued, the run that goes first")
    log: str = Field(description="Whole lines, scrubbed")
    position: int
    more: bool = Field(description="The run is still working, or there is more of its log")


@router.get("/stacks/{slug}/uploaded-code", response=UploadTermsOut)
def get_upload_terms(request: ApiRequest, slug: str) -> dict[str, object]:
    """What to upload. It refuses whoever could not upload now."""
    stack = request.auth.stack(slug)
    require_may_upload(request.auth, stack)
    return {
        "repository": stack.repository.url,
        "path": stack.path,
        "commits": known_commits(stack),
        "max_bytes": settings.MAX_UPLOAD_BYTES,
        "max_files": MAX_FILES,
    }


@router.post("/stacks/{slug}/uploaded-code", response={201: RunOut}, openapi_extra=RAW_BODY)
def preview_uploaded_code(
    request: ApiRequest, slug: str, query: Query[UploadedCodeQuery]
) -> Status[Run]:
    """The body is a gzipped tar of the repository, without `.git`. It can never be applied."""
    stack, size = request.auth.stack(slug), int(request.META.get("CONTENT_LENGTH") or 0)
    require_may_upload(request.auth, stack, size)
    archive = b""
    with suppress(OSError):
        # Not `request.body`, whose limit is meant for forms.
        archive = request.read()
    if len(archive) < size:
        raise Invalid("The upload broke off. Send it again.")
    actor = request.auth.actor
    return Status(
        201, upload_preview_request(actor=actor, stack=stack, archive=archive, reason=query.reason)
    )


@router.get("/runs/{run_id}/progress", response=ProgressOut)
def get_progress(
    request: ApiRequest, run_id: int, query: Query[ProgressQuery]
) -> dict[str, object]:
    """For following a run: what its log has gained. Ask again while `more` is true."""
    # The status first, since a job stores its last lines before it ends.
    run = run_get(request.auth, run_id)
    chunks = list(run.log_chunks.filter(pk__gt=query.after)[:_CHUNKS])
    queued = run.jobs.filter(state=Job.State.QUEUED).first()
    ahead = jobs_ahead(queued).first() if queued else None
    return {
        "status": run.status,
        "behind": ahead.run_id if ahead else None,
        "log": "".join(chunk.text for chunk in chunks),
        "position": chunks[-1].pk if chunks else query.after,
        "more": run.is_working or len(chunks) == _CHUNKS,
    }
