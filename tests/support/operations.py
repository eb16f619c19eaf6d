"""State operations through a real portal, and an `http` backend that a test can break."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from apps.repairs.models import StateOperation
from apps.stacks.models import Stack
from apps.states.versions import versions_of
from iacportal.tf.formats.state import parse_state


def ask(portal, slug, request, expect="needs_approval", **fields):
    stack = Stack.objects.get(slug=slug)
    run = request(actor=portal.cast.requester.actor, stack=stack, reason="Tidying up", **fields)
    # This process cannot reach the broker. Marked as unsent, the job goes out at the next sweep.
    run.jobs.update(sent_at=None)
    return portal.expect({"id": run.pk}, expect)


def carry_out(portal, slug, request, **fields):
    run = portal.apply(portal.approve(ask(portal, slug, request, **fields)))
    return operation_in(run)


def operation_in(run):
    return StateOperation.objects.get(run=run["id"])


def effects(operation):
    return [(each["change"], each["address"]) for each in operation.affected]


def latest(slug):
    return versions_of(Stack.objects.get(slug=slug)).first()


def addresses(state):
    return sorted(each.address for each in parse_state(state).instances())


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200 if self.server.state else 404, self.server.state)

    def do_POST(self):
        content = self.body()
        if not self.server.refuses_writes:
            self.server.state = content
        self.answer(403 if self.server.refuses_writes else 200)

    def do_LOCK(self):
        wanted = self.body()
        self.server.before_lock()
        if held := self.server.lock:
            self.answer(423, held)
        else:
            self.server.lock = wanted
            self.answer(200)

    def do_UNLOCK(self):
        """Like many real ones, it does not look at the ID."""
        self.body()
        self.server.lock = b""
        self.answer(200)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, content=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class HttpBackend(ThreadingHTTPServer):
    state = lock = b""
    refuses_writes = False

    def before_lock(self):
        """A test replaces this, to get in just ahead of whoever asks for the lock."""

    @property
    def block(self):
        url = f"http://127.0.0.1:{self.server_port}/state"
        names = ("address", "lock_address", "unlock_address")
        settings = "".join(f'    {name} = "{url}"\n' for name in names)
        return f'terraform {{\n  backend "http" {{\n{settings}  }}\n}}\n'

    def lock_as(self, lock_id):
        holder = {"ID": lock_id, "Who": "someone@laptop", "Created": "2026-01-02T03:04:05Z"}
        self.lock = json.dumps(holder).encode()


@contextmanager
def http_backend():
    with HttpBackend(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
