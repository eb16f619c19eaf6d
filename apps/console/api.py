"""The API under /api/v1. Each call parses its input and calls the same service as a page."""

import logging

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from ninja.errors import AuthenticationError, HttpError, ValidationError

from apps.console.audit import api as audit
from apps.console.batches import api as batches
from apps.console.dependencies import api as dependencies
from apps.console.doctor import api as doctor
from apps.console.drift import api as drift
from apps.console.environments import api as environments
from apps.console.fleet import api as fleet
from apps.console.githosts.api import pull_requests
from apps.console.governance import api as governance
from apps.console.identity import api as identity
from apps.console.notifications import api as notifications
from apps.console.operations import api as operations
from apps.console.people.api import roles, teams, tokens, users
from apps.console.policy.api import exemptions, freezes, levels, rego_sets
from apps.console.receipts import api as receipts
from apps.console.repositories.api import credentials, repositories, scans
from apps.console.review.api import uploads
from apps.console.runs.api import details, lists, runs
from apps.console.shared.api.auth import TokenAuth
from apps.console.shared.api.bodies import refusing_unread_body
from apps.console.shared.api.routing import PortalApi
from apps.console.shared.api.storable import refusing_unstorable
from apps.console.signon import api as signon
from apps.console.stacks.api import ansible, contents, settings, stacks
from apps.console.state import api as state
from apps.console.system import api as system
from apps.console.variables.api import sets, variables
from apps.console.verification import api as verification
from apps.core.errors import Invalid, PortalError

logger = logging.getLogger(__name__)

api = PortalApi(title="iacportal", version="1", urls_namespace="api", auth=TokenAuth())
api.add_decorator(refusing_unread_body)
api.add_decorator(refusing_unstorable)
api.add_router("", stacks.router, tags=["stacks"])
api.add_router("", contents.router, tags=["stacks"])
api.add_router("", lists.router, tags=["runs"])
api.add_router("", runs.router, tags=["runs"])
api.add_router("", details.router, tags=["runs"])
api.add_router("", uploads.router, tags=["uploads"])
api.add_router("", doctor.router, tags=["doctor"])
api.add_router("", drift.router, tags=["drift"])
api.add_router("", verification.router, tags=["verification"])
api.add_router("", state.router, tags=["state"])
api.add_router("", operations.router, tags=["state"])
api.add_router("", freezes.router, tags=["freezes"])
api.add_router("", governance.router, tags=["governance"])
api.add_router("", fleet.router, tags=["fleet"])
api.add_router("", audit.router, tags=["audit"])
api.add_router("", receipts.router, tags=["receipts"])
api.add_router("", tokens.router, tags=["tokens"])
api.add_router("", users.router, tags=["administration"])
api.add_router("", teams.router, tags=["administration"])
api.add_router("", roles.router, tags=["administration"])
api.add_router("", environments.router, tags=["administration"])
api.add_router("", repositories.router, tags=["administration"])
api.add_router("", scans.router, tags=["administration"])
api.add_router("", levels.router, tags=["administration"])
api.add_router("", rego_sets.router, tags=["administration"])
api.add_router("", exemptions.router, tags=["administration"])
api.add_router("", settings.router, tags=["administration"])
api.add_router("", variables.router, tags=["administration"])
api.add_router("", credentials.router, tags=["administration"])
api.add_router("", system.router, tags=["administration"])
api.add_router("", signon.router, tags=["sign-on"])
api.add_router("", pull_requests.router, tags=["git hosts"])
api.add_router("", notifications.router, tags=["notifications"])
api.add_router("", identity.router, tags=["cloud identity"])
api.add_router("", sets.router, tags=["variable sets"])
api.add_router("", dependencies.router, tags=["dependencies"])
api.add_router("", ansible.router, tags=["ansible"])
api.add_router("", batches.router, tags=["batches"])


def error_response(request: HttpRequest, status: int, code: str, detail: str) -> HttpResponse:
    return api.create_response(request, {"code": code, "detail": detail}, status=status)


@api.exception_handler(PortalError)
def _refused(request: HttpRequest, error: PortalError) -> HttpResponse:
    field = error.field if isinstance(error, Invalid) else ""
    detail = f"{field}: {error.detail}" if field else error.detail
    return error_response(request, error.status, error.code, detail)


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    # Names and messages only: the rejected input may be a secret.
    detail = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors)
    return error_response(request, 422, "invalid", detail)


@api.exception_handler(AuthenticationError)
def _unauthorized(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    detail = "Send a valid API token as `Authorization: Bearer TOKEN`. Has yours expired?"
    return error_response(request, 401, "unauthorized", detail)


@api.exception_handler(Http404)
def _missing(request: HttpRequest, error: Http404) -> HttpResponse:
    return error_response(request, 404, "not_found", "There is nothing at this address.")


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return error_response(request, 413, "too_large", "The body is larger than 2.5 MB.")


@api.exception_handler(TooManyFieldsSent)
def _too_many(request: HttpRequest, error: TooManyFieldsSent) -> HttpResponse:
    return error_response(request, 422, "invalid", "The query has more than 1,000 parameters.")


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    return error_response(request, 422, "invalid", "The body is not valid JSON.")


@api.exception_handler(OperationalError)
@api.exception_handler(InterfaceError)
def _unavailable(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error("The API cannot use the database: %s", error)
    detail = "The portal cannot use its database. Check what took effect, then try again."
    return error_response(request, 503, "unavailable", detail)
