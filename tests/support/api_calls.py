"""Calling the API in the test's own process."""

import json
from functools import cache

from django.test import Client

from apps.accounts.tokens import token_issue
from apps.console.api import api
from apps.core.actor import SERVER_SHELL, Scope


@cache
def description():
    return api.get_openapi_schema(path_prefix="/")


def resolved(schema):
    name = schema.get("$ref", "").rpartition("/")[2]
    return description()["components"]["schemas"][name] if name else schema


def body_schema_of(call):
    """Of a call like `POST /stacks`. It is empty for one that takes no JSON."""
    method, path = call.split()
    content = description()["paths"][path][method.lower()].get("requestBody", {}).get("content", {})
    return resolved(content.get("application/json", {}).get("schema", {}))


def fields_of(call):
    return body_schema_of(call).get("properties", {})


class Caller:
    def __init__(self, secret):
        self.client = Client(headers={"Authorization": f"Bearer {secret}"})

    def call(self, method, path, body=None):
        data = body if isinstance(body, bytes) else json.dumps(body or {})
        return self.client.generic(method, f"/api/v1{path}", data, "application/json")

    def ok(self, method, path, body=None):
        reply = self.call(method, path, body)
        assert reply.status_code < 300, reply.text
        return reply.json() if reply.content else None

    def refusal(self, method, path, body=None):
        reply = self.call(method, path, body)
        return reply.status_code, reply.json()["code"]

    def listed(self, path, key):
        return [row[key] for row in self.ok("GET", path)]


def scope_of(roles=(), environments=(), stacks=()):
    places = (frozenset(row.pk for row in rows) for rows in (environments, stacks))
    return Scope(frozenset(roles), *places)


def calling_as(user, days=None, **limits):
    scope = scope_of(**limits)
    return Caller(token_issue(actor=SERVER_SHELL, user=user, name="ci", scope=scope, days=days)[1])
