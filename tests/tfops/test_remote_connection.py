"""`tfops remote` on a bad network, against a server on loopback that answers as it is told."""

import json
import os
import signal
import ssl
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from iacportal.tfops.cli import run
from iacportal.tfops.remote import planning
from tests.support.net import free_port
from tests.support.repos import Repo
from tests.tfops.project import Answer

TOKEN = "made-up-token-91c4"
TERMS = (200, {"repository": "/infra", "path": ".", "commits": [], "max_bytes": 2**20})
RUN = (201, {"id": 7, "status": "queued"})
HANG_UP = (0, "")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.command, self.path, self.headers["Authorization"]))
        answer = self.server.answers.pop(0)
        status, body = answer() if callable(answer) else answer
        if status:
            self.send_response(status)
            self.send_header("Location", body if status == 307 else "")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def serve(monkeypatch):
    def start(*answers, authority=None):
        server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.answers, server.asked = list(answers), []
        server.url = f"http{'s' if authority else ''}://127.0.0.1:{server.server_port}"
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.callback(server.shutdown)
        monkeypatch.setenv("IACPORTAL_URL", server.url)
        return server

    with ExitStack() as servers:
        yield start


@pytest.fixture
def tfops(tmp_path, monkeypatch, capsys):
    Repo(tmp_path / "infra").commit({"main.tf": ""})
    monkeypatch.chdir(tmp_path / "infra")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("IACPORTAL_TOKEN", TOKEN)
    monkeypatch.setattr(planning, "POLL_SECONDS", 0)

    def call(line):
        answer = Answer(run(["remote", *line.split()]), *capsys.readouterr())
        assert TOKEN not in answer.out + answer.err
        return answer

    return call


@pytest.mark.parametrize(
    "line", ["", "plan", "plan a b", "plan a --what", "plan ../a", "output a --raw", "plan a"]
)
def test_a_mistake_exits_with_1(tfops, line):
    tfops(f"{line} --json").ends(1)
    assert tfops(line).code == 1


@pytest.mark.parametrize("url", ["iac.example", "http://me:hush@127.0.0.1", "http://127.0.0.1:x"])
def test_a_wrong_address_is_named_and_not_repeated(tfops, monkeypatch, url):
    monkeypatch.setenv("IACPORTAL_URL", url)
    assert "hush" not in tfops("plan web --json").ends(1, "IACPORTAL_URL does not hold").out


def test_what_is_not_a_portal_is_told_apart(tfops, serve, monkeypatch):
    serve((200, "<html>"), (502, ""), TERMS, (413, ""))
    tfops("plan web --json").ends(1, "not as a portal does")
    tfops("output web --json").ends(1, "answered 502")
    tfops("plan web --json").ends(1, "A proxy in front of")
    monkeypatch.setenv("IACPORTAL_URL", f"http://127.0.0.1:{free_port()}")
    tfops("plan web --json").ends(1, "Connection refused")


def test_the_token_follows_no_redirect(tfops, serve):
    other = serve()
    serve((307, f"{other.url}/a"), TERMS, (307, f"{other.url}/a"))
    for line in ("output web", "plan web"):
        tfops(f"{line} --json").ends(1, f"redirects to {other.url},")
    assert other.asked == []


def test_a_private_authority_has_to_be_named(tfops, serve, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    serve((200, []), authority=authority)
    assert "IACPORTAL_CA_BUNDLE" in tfops("output web --json").ends(1, "not trusted")["hint"]
    monkeypatch.setenv("IACPORTAL_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert tfops("output web --json").out == "{}\n"


def test_a_proxy_is_used_and_its_password_is_not_shown(tfops, serve, monkeypatch):
    proxy, portal = serve((200, [])), serve()
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert tfops("output web").code == 0
    assert proxy.asked[0][1].startswith(f"{portal.url}/api/v1/stacks/web/outputs")
    monkeypatch.setenv("HTTP_PROXY", f"http://me:hush@127.0.0.1:{free_port()}")
    assert "hush" not in tfops("output web --json").ends(1, "The proxy").out


def test_a_run_is_followed_through_a_restart_and_given_up_at_last(tfops, serve, monkeypatch):
    progress = {"status": "running", "behind": None, "more": True}
    first, second = ((200, {**progress, "log": f"line {n}\n", "position": n}) for n in (1, 2))

    def gone_for_good():
        monkeypatch.setattr(planning, "PATIENCE_SECONDS", 0)
        return HANG_UP

    portal = serve(TERMS, RUN, first, HANG_UP, (503, ""), second, gone_for_good)
    answer = tfops("plan web --json").ends(1, "The connection")
    assert [line for line in answer.err.splitlines() if "line " in line] == ["line 1", "line 2"]
    assert [path[-7:] for _, path, _ in portal.asked[-2:]] == ["after=1", "after=2"]
    assert answer["url"] == f"{portal.url}/runs/7/"
    assert answer["url"] in answer["hint"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGALRM])
def test_a_stop_before_the_runs_id_is_known_still_cancels_it(tfops, serve, number):
    def stop_then_answer():
        os.kill(os.getpid(), number)
        return RUN

    portal = serve(TERMS, stop_then_answer, RUN)
    tfops("plan web --json").ends(1, "Run 7 is canceled")
    assert portal.asked[-1] == ("POST", "/api/v1/runs/7/cancel", f"Bearer {TOKEN}")


def test_too_much_is_refused_before_anything_is_sent(tfops, serve, tmp_path):
    portal = serve(TERMS, TERMS)
    assert tfops("plan web --dry-run --json").ends(0)["files"] == ["main.tf"]
    with (tmp_path / "infra/disk image").open("wb") as file:
        file.truncate(2**30)
    refusal = "limit of 1 MB for an upload. The largest files are disk image (1,024 MB), main.tf"
    tfops("plan web --json").ends(1, refusal)
    assert [method for method, *_ in portal.asked] == ["GET", "GET"]
