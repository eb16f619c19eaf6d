"""The engines' `http` state backend.

To an engine 404 means "there is no state yet", so it is never the answer to anything else.
"""

import base64
import hashlib
import logging

import msgspec
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from apps.core.actor import WORKER
from apps.core.errors import Conflict, Forbidden, Invalid, PortalError, TooLarge, Unauthorized
from apps.runs.jobs import job_lock
from apps.runs.models import Job
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.states import history, locks, tokens, versions

logger = logging.getLogger(__name__)


class LockRequest(msgspec.Struct):
    id: str = msgspec.field(name="ID")


@login_not_required
@csrf_exempt
@never_cache
@require_http_methods(["GET", "POST", "LOCK", "UNLOCK"])
def state_backend(request: HttpRequest, slug: str) -> HttpResponse:
    try:
        return _answer(request, slug)
    except PortalError as error:
        return JsonResponse({"code": error.code, "detail": error.detail}, status=error.status)
    except DatabaseError as error:
        logger.error("The state backend cannot use the database: %s", error)
        return JsonResponse({"code": "unavailable", "detail": "Try again."}, status=503)


def _answer(request: HttpRequest, slug: str) -> HttpResponse:
    job = tokens.job_of_token(_password(request))
    # Unlocking needs no live token: the engine may repeat an unlock whose answer it did not get.
    if job is None or not (request.method == "UNLOCK" or tokens.may_read(job)):
        raise Unauthorized("This needs the token of a running job.")
    stack = job.stack
    if slug != stack.slug:
        upstream = stack.upstreams.filter(slug=slug).first()
        if upstream is None or request.method != "GET":
            raise Forbidden(f"{stack} may only read the outputs of its declared upstreams.")
        return _state_response(job, upstream, versions.readable_outputs(upstream))
    if request.method == "GET":
        version = versions.held_version(stack)
        return _state_response(job, stack, version.read() if version else None)
    if request.method == "POST":
        _write(request, job)
    elif request.method == "UNLOCK":
        locks.lock_release(job=job, lock_id=_lock_id(request))
    elif held := locks.lock_acquire(job=job, lock_id=_lock_id(request)):
        holder = {
            "ID": held.lock_id,
            "Operation": f"OperationType{held.job.phase.title()}",
            "Who": f"run {held.job.run_id}",
            "Created": held.created_at.isoformat(),
        }
        return JsonResponse(holder, status=423)
    return HttpResponse()


def _write(request: HttpRequest, job: Job) -> None:
    try:
        _require_writer(job)
        version = versions.version_prepare(run=job.run, content=_state_body(request))
        with transaction.atomic():
            job = job_lock(job)
            _require_writer(job)
            held = locks.lock_of(job.stack)
            if held is None or held.lock_id != request.GET.get("ID"):
                raise Conflict("The write does not name the lock that is held.", code="lock")
            versions.version_append(actor=WORKER, run=job.run, version=version)
    except PortalError as refusal:
        details = {"code": refusal.code, "detail": refusal.detail}
        run_record(actor=WORKER, action="state.write_refused", run=job.run, details=details)
        raise


def _require_writer(job: Job) -> None:
    if not tokens.may_write(job):
        raise Forbidden("Only an apply that holds the lock may write state.")


def _state_body(request: HttpRequest) -> bytes:
    # Not `request.body`, whose limit is meant for forms.
    content = request.read(settings.MAX_STATE_BYTES + 1)
    if len(content) > settings.MAX_STATE_BYTES:
        raise TooLarge("The state is larger than IACPORTAL_MAX_STATE_MB allows.")
    checksum = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
    if request.headers.get("Content-MD5", checksum) != checksum:
        raise Invalid("The state does not match its Content-MD5.")
    return content


def _state_response(job: Job, stack: Stack, content: bytes | None) -> HttpResponse:
    if content is None:
        return HttpResponse(status=404)
    history.read_record(job, stack)
    return HttpResponse(content, content_type="application/json")


def _lock_id(request: HttpRequest) -> str:
    try:
        lock_id = msgspec.json.decode(request.body, type=LockRequest).id
    except msgspec.DecodeError:
        lock_id = ""
    if not (0 < len(lock_id) <= 100 and lock_id.isprintable()):
        raise Invalid("A lock request is a JSON object with an ID.")
    return lock_id


def _password(request: HttpRequest) -> str:
    encoded = request.headers.get("Authorization", "").removeprefix("Basic ")
    try:
        return base64.b64decode(encoded).decode().partition(":")[2]
    except ValueError:
        return ""
