"""A webhook's receiver and a mail server, on loopback."""

import json
import re
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from aiosmtpd.controller import Controller

from tests.support.net import free_port

URL_SECRET = "made-up-path-secret"
DOCS = Path(__file__).parents[2] / "docs" / "administering" / "notifications.md"


def documented(language):
    return re.search(f"```{language}\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]


def verify_as_documented(secret, post):
    example = {}
    exec(documented("python"), example)
    return example["verify"](secret, post.headers, post.body)


class Post(NamedTuple):
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Endpoint(ThreadingHTTPServer):
    """It gives its `answers` in turn and then 200, and none while `answering` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/services/{URL_SECRET}"
        self.posts, self.answers = [], []
        self.answering = threading.Event()
        self.answering.set()

    def answer(self, status, text="", headers=None):
        self.answers.append((status, text, headers or {}))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        endpoint = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        endpoint.posts.append(Post(self.headers, body))
        endpoint.answering.wait()
        status, text, headers = endpoint.answers.pop(0) if endpoint.answers else (200, "ok", {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


@contextmanager
def listening():
    with Endpoint() as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.answering.set()
            endpoint.shutdown()


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.letters, self.recipients, self.refusals = [], [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.letters.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients += envelope.rcpt_tos
        return "250 OK"

    def take(self):
        """Who has been sent which headline since the last look."""
        found = {}
        for letter in self.letters:
            headline = letter["Subject"].removeprefix("[iacportal] ").partition(":")[0]
            found.setdefault(headline, []).append(letter["To"].partition("@")[0])
        self.letters.clear()
        return {headline: sorted(names) for headline, names in found.items()}


@contextmanager
def mail_server(**options):
    mailbox = Mailbox()
    server = Controller(mailbox, "127.0.0.1", mailbox.port, ready_timeout=60, **options)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
