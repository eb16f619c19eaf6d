"""No call ignores a field that it is sent."""

import pytest

from apps.audit.models import Event
from apps.console.shared.api.schemas import RAW_BODY
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from tests.console.test_permissions import CALLS, World
from tests.support.api_calls import Caller, body_schema_of, calling_as, description, resolved
from tests.support.runs import approved

UNKNOWN = {"surprise": "made-up-value"}


def objects_in(schema, place=lambda value: value):
    """Each object with named fields, at any depth, and a function that puts a value there."""
    schema = resolved(schema)
    if "properties" in schema:
        yield schema, place
    for name, field in schema.get("properties", {}).items():
        yield from objects_in(field, lambda value, name=name: place({name: value}))
    if "items" in schema:
        yield from objects_in(schema["items"], lambda value: place([value]))
    if isinstance(values := schema.get("additionalProperties"), dict):
        yield from objects_in(values, lambda value: place({"key": value}))
    for variant in (*schema.get("anyOf", ()), *schema.get("allOf", ())):
        yield from objects_in(variant, place)


def takes_a_file(call):
    method, path = call.split()
    return (
        description()["paths"][path][method.lower()].get("requestBody") == RAW_BODY["requestBody"]
    )


def test_every_call_refuses_an_unknown_field_at_every_depth(cast, stack):
    world = World(cast, stack)
    api, last, nested = Caller(world.tokens["portal admin"]), Event.objects.last(), 0
    for call in CALLS:
        if call.startswith("GET ") or takes_a_file(call):
            continue
        method, path = call.format(**world.arguments).split()
        objects = list(objects_in(body_schema_of(call)))
        assert all(schema.get("additionalProperties") is False for schema, _ in objects), call
        for body in [place(UNKNOWN) for _, place in objects] or [UNKNOWN]:
            reply = api.call(method, path, body)
            assert (reply.status_code, "'surprise'" in reply.text) == (422, True), (call, body)
            assert "made-up-value" not in reply.text
            nested += body != UNKNOWN
    assert nested >= 2
    assert Event.objects.last() == last


def test_an_apply_for_later_does_not_run_now(cast, stack):
    run = approved(cast, stack)
    body = {"digest": run.digest, "at": "2027-01-01T00:00:00Z"}
    reply = calling_as(cast.requester).call("POST", f"/runs/{run.pk}/apply", body)
    assert reply.json() == {
        "code": "invalid",
        "detail": "This call takes no 'at'. It takes: digest, apply_when_approved, not_before.",
    }
    run.refresh_from_db()
    assert run.status == Status.APPROVED


@pytest.mark.parametrize("body", [b'{"branch": "feature"}', b'[{"ref": "feature"}]', b'"feature"'])
def test_a_misspelt_request_plans_nothing(cast, stack, body):
    assert calling_as(cast.requester).refusal("POST", "/stacks/web/runs", body) == (422, "invalid")
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("body", "status"), [(b"", 200), (b" {}\n", 200), (b"null", 200), (b"force=1", 422)]
)
def test_a_call_without_a_body_takes_only_an_empty_one(cast, stack, body, status):
    assert calling_as(cast.admin).call("POST", "/stacks/web/archive", body).status_code == status
