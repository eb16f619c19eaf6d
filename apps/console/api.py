"""The API under /api/v1. Each call parses its input and calls the same service as a page."""

import logging
from functools import partial

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import Http404, HttpRequest, HttpResponse
from ninja.errors import AuthenticationError, HttpError, ValidationError

from apps.console.audit import api as audit
from apps.console.batches import api as batches
from apps.console.code import api as code_changes
from apps.console.dependencies import api as dependencies
from apps.console.discussion import api as discussion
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
from apps.console.rollouts import api as rollouts
from apps.console.runs.api import details, lists, runs
from apps.console.shared.api.auth import TokenAuth
from apps.console.shared.api.bodies import refusing_unread_body
from apps.console.shared.api.routing import PortalApi
from apps.console.shared.api.storable import refusing_unstorable
from apps.console.signon import api as signon
from apps.console.stacks.api import (
    ansible,
    bulk,
    contents,
    promotion,
    settings,
    stacks,
    uploaded_code,
)
from apps.console.state import api as state
from apps.console.system import api as system
from apps.console.variables.api import sets, variables
from apps.console.verification import api as verification
from apps.core.database import UNAVAILABLE
from apps.core.errors import Invalid, PortalError

logger = logging.getLogger(__name__)

_BY_TAG = {
    "stacks": [stacks, contents, bulk, promotion],
    "runs": [lists, runs, details, uploaded_code, code_changes, discussion],
    "uploads": [uploads],
    "doctor": [doctor],
    "drift": [drift],
    "verification": [verification],
    "state": [state, operations],
    "freezes": [freezes],
    "governance": [governance],
    "fleet": [fleet],
    "audit": [audit],
    "receipts": [receipts],
    "tokens": [tokens],
    "administration": [
        *(users, teams, roles, environments, repositories, scans),
        *(levels, rego_sets, exemptions, settings, variables, credentials, system),
    ],
    "sign-on": [signon],
    "git hosts": [pull_requests],
    "notifications": [notifications],
    "cloud identity": [identity],
    "variable sets": [sets],
    "dependencies": [dependencies],
    "ansible": [ansible],
    "batches": [batches, rollouts],
}

api = PortalApi(title="iacportal", version="1", urls_namespace="api", auth=TokenAuth())
api.add_decorator(refusing_unread_body)
api.add_decorator(refusing_unstorable)
for tag, modules in _BY_TAG.items():
    for module in modules:
        api.add_router("", module.router, tags=[tag])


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


def _fixed_reply(reply: tuple[int, str, str], request: HttpRequest, error: object) -> HttpResponse:
    return error_response(request, *reply)


_NO_TOKEN = "Send a valid API token as `Authorization: Bearer TOKEN`. Has yours expired?"
for kind, reply in (
    (AuthenticationError, (401, "unauthorized", _NO_TOKEN)),
    (Http404, (404, "not_found", "There is nothing at this address.")),
    (RequestDataTooBig, (413, "too_large", "The body is larger than 2.5 MB.")),
    (TooManyFieldsSent, (422, "invalid", "The query has more than 1,000 parameters.")),
    (HttpError, (422, "invalid", "The body is not valid JSON.")),
):
    api.add_exception_handler(kind, partial(_fixed_reply, reply))


def _unavailable(request: HttpRequest, error: object) -> HttpResponse:
    logger.error("The API cannot use the database: %s", error)
    detail = "The portal cannot use its database. Check what took effect, then try again."
    return error_response(request, 503, "unavailable", detail)


for outage in UNAVAILABLE:
    api.add_exception_handler(outage, _unavailable)
