from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods

from apps.accounts.models import Role
from apps.console.operations.forms import AdoptFileForm, OperationForm, RestoreForm
from apps.console.operations.lock import lock_status
from apps.console.shared.action_forms import KeepInMemory
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Invalid
from apps.repairs.models import StateOperation
from apps.repairs.operations import state_too_large
from apps.repairs.preconditions import rescued_job
from apps.stacks.models import Stack
from apps.states.history import version_get

Kind = StateOperation.Kind

_MOST_SUGGESTIONS = 1000
_BYTES_AROUND_THE_FILE = 16384
# What a link may fill in. Never a lock's ID, which has to be typed.
_FROM_LINKS = ("address", "addresses", "source", "destination")

_form_view = require_http_methods(["GET", "HEAD", "POST"])


@_form_view
def ask(request: ConsoleRequest, slug: str, form_class: type[OperationForm]) -> HttpResponse:
    return _ask(request, request.access.stack(slug, Role.OPERATOR), form_class)


@_form_view
def restore(request: ConsoleRequest, slug: str, version_id: int) -> HttpResponse:
    stack = request.access.stack(slug, Role.OPERATOR)
    return _ask(request, stack, RestoreForm, version_id=version_get(stack, version_id).pk)


# The CSRF check reads the body, so it has to wait for the size check and the handler.
@csrf_exempt
@_form_view
def adopt_file(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug, Role.OPERATOR)
    size = int(request.META.get("CONTENT_LENGTH") or 0)
    if size > settings.MAX_STATE_BYTES + _BYTES_AROUND_THE_FILE:
        form = AdoptFileForm({})
        form.errors["file"] = form.error_class([state_too_large()], field_id=form["file"].auto_id)
        return _page(request, stack, form, 413)
    request.upload_handlers = [KeepInMemory(request)]
    return csrf_protect(_ask)(request, stack, AdoptFileForm)


def _ask(
    request: ConsoleRequest, stack: Stack, form_class: type[OperationForm], **named: int
) -> HttpResponse:
    if request.method != "POST":
        initial = {name: request.GET.get(name) for name in _FROM_LINKS}
        return _page(request, stack, form_class(initial=initial), 200, **named)
    form, status = form_class(request.POST, request.FILES), Invalid.status
    if form.is_valid():
        try:
            run = form_class.service(
                actor=request.access.actor, stack=stack, **form.arguments, **named
            )
            return redirect("run", run.pk)
        except (Invalid, Conflict) as refusal:
            form.refuse(refusal)
            status = refusal.status
    return _page(request, stack, form, status, **named)


def _page(
    request: ConsoleRequest,
    stack: Stack,
    form: OperationForm,
    status: int,
    version_id: int | None = None,
) -> HttpResponse:
    version = None if version_id is None else version_get(stack, version_id)
    context = {"stack": stack, "form": form, "version": version, **_subject(stack, form.kind)}
    return render(request, "operations/form.html", context, status=status)


def _subject(stack: Stack, kind: Kind) -> dict[str, object]:
    """What the form shows of the thing that it acts on, or suggests for it."""
    if kind == Kind.PUSH_RESCUED:
        return {"job": rescued_job(stack)}
    if kind == Kind.FORCE_UNLOCK:
        return {"status": lock_status(stack)}
    column = "provider" if kind == Kind.REPLACE_PROVIDER else "address"
    values = stack.resources.exclude(mode="data").order_by(column).values_list(column, flat=True)
    if kind == Kind.UNTAINT:
        values = values.filter(status="tainted")
    return {"suggestions": values.distinct()[:_MOST_SUGGESTIONS]}
