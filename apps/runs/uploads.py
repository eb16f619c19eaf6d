"""Previews of code that someone uploads. Only a worker ever opens the archive."""

import hashlib

from django.conf import settings
from django.db import transaction

from apps.accounts.models import Role
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid, TooLarge
from apps.runs.jobs import job_enqueue
from apps.runs.models import Job, Run, UploadedCode
from apps.runs.services import run_open
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import require_not_archived, stack_lock_as
from iacportal import code_upload

# They wait in the database.
MAX_PER_STACK = 10
_KNOWN_COMMITS = 50


def require_may_upload(access: Access, stack: Stack, size: int = 0) -> None:
    """All that can be refused before the archive is read."""
    access.require(Role.OPERATOR, stack)
    require_not_archived(stack)
    if size > settings.MAX_UPLOAD_BYTES:
        limit = code_upload.size_text(settings.MAX_UPLOAD_BYTES)
        raise TooLarge(
            f"The upload is larger than the limit of {limit}. Leave large files out, or have an "
            "administrator raise IACPORTAL_MAX_UPLOAD_MB."
        )
    if UploadedCode.objects.filter(run__stack=stack).count() >= MAX_PER_STACK:
        raise Conflict(
            f"{stack} has {MAX_PER_STACK} previews of uploaded code under way. Wait for one to "
            "end, or cancel one.",
            code="busy",
        )


def upload_preview_request(*, actor: Actor, stack: Stack, archive: bytes, reason: str = "") -> Run:
    require_may_upload(Access(actor), stack, len(archive))
    if not archive.startswith(code_upload.MAGIC):
        raise Invalid("Send the repository's files as a gzipped tar.")
    wrapped_key = keys.new_wrapped_key()
    sealed = keys.encrypt(archive, wrapped_key=wrapped_key, context=_context(stack.pk))
    details = {"sha256": hashlib.sha256(archive).hexdigest(), "bytes": len(archive)}
    run = Run(stack=stack, kind=Run.Kind.PREVIEW, is_uploaded=True)
    with transaction.atomic():
        # Before any lock, since a large archive takes seconds to store. `run_open` fills these in.
        run.requester_is_person, run.required_approvals = False, 0
        run.save()
        UploadedCode.objects.create(run=run, wrapped_key=wrapped_key, sealed=sealed)
        run.stack = stack_lock_as(actor=actor, role=Role.OPERATOR, stack=stack)
        run.reason = reason.strip()
        run_open(actor=actor, run=run)
        run_record(actor=actor, action="run.code_uploaded", run=run, details=details)
        job_enqueue(run, Job.Phase.PLAN)
    return run


def uploaded_archive(run: Run) -> bytes:
    if (row := UploadedCode.objects.filter(run=run).first()) is None:
        raise Conflict("The uploaded code has been deleted, since its run has ended.")
    context = _context(run.stack_id)
    return keys.decrypt(bytes(row.sealed), wrapped_key=row.wrapped_key, context=context)


def known_commits(stack: Stack) -> list[str]:
    """The last that it has run. A clone of its repository has some, whatever its remotes."""
    commits = stack.runs.filter(ref="").exclude(commit="").values_list("commit", flat=True)
    return list(dict.fromkeys(commits[:_KNOWN_COMMITS]))


def _context(stack_id: int) -> str:
    return f"code uploaded for stack {stack_id}"
