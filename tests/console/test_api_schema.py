"""Schemathesis sends every call what the OpenAPI schema allows, and what it does not."""

import json
import os
import socket
import subprocess
from collections import defaultdict

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from ninja.openapi.schema import OpenAPISchema
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from apps.accounts.models import Role
from apps.accounts.services import global_grant_create
from apps.console.api import api
from apps.core import outbound
from apps.core.actor import SERVER_SHELL
from tests.console.test_permissions import World

EXAMPLES = int(os.environ.get("IACPORTAL_TEST_EXAMPLES", "10"))
PARTS = 4  # So that several workers share the calls.
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture
def world(cast, stack):
    """Its outsider owns an upload and a spare token, and here also administers the portal."""
    world = World(cast, stack)
    global_grant_create(actor=SERVER_SHELL, role=Role.ADMIN, user=cast.outsider)
    return world


@pytest.fixture
def offline(world, monkeypatch):
    """No generated address is reached, by HTTP, SMTP, STS or git. The database is open already."""

    def refuse(*arguments, **options):
        raise ConnectionRefusedError("This test reaches nothing.")

    def refuse_request(*arguments, **options):
        raise outbound.DestinationRefused("This test reaches nothing.")

    monkeypatch.setattr(outbound, "request", refuse_request)
    # Beneath every client, however it was imported.
    for name in ("getaddrinfo", "gethostbyname", "socket.connect", "socket.connect_ex"):
        monkeypatch.setattr(f"{socket.__name__}.{name}", refuse)
    monkeypatch.setattr(subprocess.Popen, "_execute_child", refuse)


@pytest.fixture
def schema(offline):
    # As Django's test client does, or the first request would end the test's transaction.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", WSGIHandler())
    schema.config.generation.update(with_security_parameters=False)
    yield schema
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def faults_of(operation, world):
    """Nothing is committed, so nothing is sent to a worker, and each case finds the same data."""
    names = [parameter.name for parameter in operation.path_parameters]
    real_path = {name: world.arguments[name] for name in names if name in world.arguments}
    allowed = operation.as_strategy(path_parameters=real_path)
    cases = [allowed, allowed, operation.as_strategy()]
    if operation.body or operation.query:
        cases.append(operation.as_strategy(GenerationMode.NEGATIVE, path_parameters=real_path))
    headers = {"Authorization": f"Bearer {world.tokens['outsider']}"}
    faults, statuses = [], set()

    @settings(
        max_examples=EXAMPLES if operation.body or operation.query else 3,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(cases), st.booleans())
    def send(case, is_random):
        if not is_random and isinstance(case.body, dict):
            # Random names and digests would be turned away before the rest is looked at.
            real = ("environment", "repository", "digest")
            case.body |= {name: world.body[name] for name in real if name in case.body}
        with transaction.atomic():
            try:
                statuses.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)
            except (FailureGroup, Exception) as fault:
                faults.append(f"{case.path_parameters} {case.query} {case.body!r}\n{fault!r}")
            transaction.set_rollback(True)

    send()
    assert 401 not in statuses
    return faults


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.slow
def test_no_call_fails_or_strays_from_the_schema(schema, world, part):
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 80
    found = [
        f"{operation.label} {faults[0]}"
        for operation in operations[part::PARTS]
        if (faults := faults_of(operation, world))
    ]
    assert not found, "\n\n".join(found)


def test_no_two_types_share_a_name_in_the_schema(monkeypatch):
    shapes = defaultdict(set)

    def note(description, definitions):
        for name, definition in definitions.items():
            shapes[name].add(json.dumps(definition, sort_keys=True))

    monkeypatch.setattr(OpenAPISchema, "add_schema_definitions", note)
    api.get_openapi_schema()
    assert "RunOut" in shapes
    assert [name for name, found in shapes.items() if len(found) > 1] == []
