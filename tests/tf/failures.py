"""Real engines that fail, and a state backend on loopback that can be made to misbehave."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from iacportal.tf.diagnosis import diagnose
from iacportal.tf.formats import events
from iacportal.tf.masking.scrubber import Scrubber


def diagnosed(result, where="shell", **facts):
    assert result.exit_code != 0
    said = [
        event
        for output in (result.stdout, result.stderr)
        for event in events.EventReader(output).read(final=True)
    ]
    progress = events.Progress()
    for event in said:
        progress.update(event)
    diagnostics = events.diagnostics(said, Scrubber())
    diagnosis = diagnose(diagnostics, where=where, progress=progress.resources, **facts)
    print(diagnostics)  # For pytest to show when the cause is not the expected one.
    return diagnosis


class StateHandler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.refusals.get(self.command, (200, None))
        if (self.command, status) == ("POST", 200):
            self.server.state = body
        content = self.server.state if self.command == "GET" else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)

    def log_message(self, *_):
        pass


@contextmanager
def state_backend():
    """`refusals` maps a method to the status and JSON that it is answered with."""
    with HTTPServer(("127.0.0.1", 0), StateHandler) as server:
        server.state, server.refusals = b"", {}
        names = ("TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS")
        address = f"http://127.0.0.1:{server.server_port}/state"
        server.env = dict.fromkeys(names, address) | {"TF_HTTP_RETRY_MAX": "0"}
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
