"""`doctor` and `apply` with a remote backend that holds a lock or refuses a write."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

HOLDER = {"ID": "lock-7", "Who": "ci@runner", "Created": "2026-01-02T03:04:05Z"}


class Backend(BaseHTTPRequestHandler):
    """It has no state, and stores none."""

    def reply(self, status, body=b""):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.reply(404)

    def do_POST(self):
        self.reply(403)

    def do_LOCK(self):
        holder = self.server.holder
        self.server.locks += not holder
        self.reply(423 if holder else 200, json.dumps(holder).encode())

    def do_UNLOCK(self):
        self.server.locks -= 1
        self.reply(200)


@pytest.fixture
def backend(project):
    with HTTPServer(("127.0.0.1", 0), Backend) as server:
        server.holder, server.locks = None, 0
        threading.Thread(target=server.serve_forever).start()
        names = ("TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS")
        project.env |= dict.fromkeys(names, f"http://127.0.0.1:{server.server_port}/state")
        project.write('terraform {\n  backend "http" {}\n}\nresource "terraform_data" "a" {}\n')
        yield server
        server.shutdown()


def test_the_doctor_names_a_locks_holder_and_leaves_no_lock(project, backend):
    assert "init" in project.checks()["backend.reachable"]["summary"]
    project.direct("init")
    assert (project.checks()["backend.lock"]["status"], backend.locks) == ("pass", 0)
    backend.holder = HOLDER
    assert "ci@runner" in json.dumps(project.checks()["backend.lock"])


def test_a_refused_write_points_to_the_unsaved_state(project, backend):
    project.direct("init")
    project.save()
    failed = project.apply().ends(1)
    assert failed["diagnosis"]["cause"] == "state_write_failed"
    assert "errored.tfstate" in failed["hint"]
    assert project.tfops("state", "--state", "errored.tfstate")["resource_count"] == 1
