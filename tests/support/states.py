"""State files, and the requests that an engine makes to the portal's backend."""

import base64
import json

from django.test import Client

from apps.core.actor import WORKER
from apps.states.tokens import job_token_create
from apps.states.versions import version_append, version_prepare


def state_file(serial=1, lineage="first", **members):
    return json.dumps({"version": 4, "serial": serial, "lineage": lineage, **members}).encode()


def output(value, *, sensitive=False):
    return {"value": value, "type": "string", "sensitive": sensitive}


def store_state(run, content):
    version_append(actor=WORKER, run=run, version=version_prepare(run=run, content=content))


class BackendClient:
    def __init__(self, job):
        self.slug = job.stack.slug
        self.token = job_token_create(job)

    def send(self, method, body=b"", *, slug=None, query="", headers=None):
        basic = base64.b64encode(f"job:{self.token}".encode()).decode()
        return Client().generic(
            method,
            f"/state/{slug or self.slug}{query}",
            body,
            content_type="application/json",
            headers={"Authorization": f"Basic {basic}", **(headers or {})},
        )

    def read(self, **options):
        return self.send("GET", **options)

    def write(self, content, lock_id="mine", **options):
        return self.send("POST", content, query=f"?ID={lock_id}", **options)

    def lock(self, lock_id="mine", **options):
        return self.send("LOCK", json.dumps({"ID": lock_id}), **options)

    def unlock(self, lock_id="mine", **options):
        return self.send("UNLOCK", json.dumps({"ID": lock_id}), **options)
