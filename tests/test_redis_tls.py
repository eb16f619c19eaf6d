"""The broker, the cache and the presence reports, against a Redis that speaks only TLS."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
import trustme

from iacportal.tools import find_program
from tests.support.net import free_port

# Settings are read once, so each case is a process of its own.
USE_EACH = """
import json, django
django.setup()
from django.conf import settings
from django.core.cache import caches
from iacportal import presence
from iacportal.celery import app

uses = {
    "broker": lambda: app.send_task("job_execute", args=(1,), retry=False),
    "cache": lambda: caches["shared"].set("key", 1),
    "presence": lambda: presence.announce(settings.REDIS_URL, "scheduler"),
}
results = {}
for name, use in uses.items():
    try:
        use()
        results[name] = "works"
    except Exception as error:
        results[name] = "refuses" if "CERTIFICATE_VERIFY_FAILED" in str(error) else repr(error)
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its port, and the private CA of its certificate, which names only 127.0.0.1."""
    folder, port, authority = tmp_path_factory.mktemp("redis tls"), free_port(), trustme.CA()
    pem, ca = folder / "server.pem", folder / "private ca.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    options = {"bind": "127.0.0.1", "port": 0, "tls-port": port, "tls-auth-clients": "no"}
    options |= {"tls-cert-file": pem, "tls-key-file": pem, "requirepass": "made/up", "save": ""}
    arguments = [part for name, value in options.items() for part in (f"--{name}", str(value))]
    with subprocess.Popen([find_program("redis-server"), *arguments], cwd=folder) as redis:
        try:
            while not listens(port):
                assert redis.poll() is None, "This redis-server does not start with TLS."
                time.sleep(0.05)
            yield port, ca
        finally:
            redis.terminate()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def use_each(tmp_path, address, **variables):
    env = {
        "PATH": os.environ["PATH"],
        "DJANGO_SETTINGS_MODULE": "iacportal.settings",
        "IACPORTAL_DATA_DIR": str(tmp_path),
        "REDIS_URL": f"rediss://:made%2Fup@{address}",
        **variables,
    }
    command = [sys.executable, "-c", USE_EACH]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("host", "query", "trusts_ca", "expected"),
    [
        ("127.0.0.1", "", True, "works"),
        ("127.0.0.1", "?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={ca}", False, "works"),
        ("127.0.0.1", "", False, "refuses"),
        ("localhost", "", True, "refuses"),
    ],
    ids=["private CA", "CA in the address", "unknown CA", "another name"],
)
def test_all_three_verify_the_certificate(server, tmp_path, host, query, trusts_ca, expected):
    port, ca = server
    bundle = {"IACPORTAL_CA_BUNDLE": str(ca)} if trusts_ca else {}
    done = use_each(tmp_path, f"{host}:{port}/1{query.format(ca=ca)}", **bundle)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == dict.fromkeys(("broker", "cache", "presence"), expected)


@pytest.mark.parametrize("option", ["ssl_cert_reqs=CERT_NONE", "ssl_check_hostname=false"])
def test_the_address_cannot_switch_verifying_off(server, tmp_path, option):
    done = use_each(tmp_path, f"127.0.0.1:{server[0]}/0?{option}")
    assert f"Remove {option.partition('=')[0]} from REDIS_URL" in done.stderr
    assert "made%2Fup" not in done.stderr
