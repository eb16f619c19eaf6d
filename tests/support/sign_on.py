"""An OpenID Connect provider on loopback, and the steps of signing in."""

import re
import ssl
import threading
from contextlib import contextmanager
from datetime import timedelta

import flask
import pyotp
import requests
from django.urls import reverse
from django.utils import timezone
from oidc_provider_mock import app as provider_app
from oidc_provider_mock import run_server_in_thread
from werkzeug.serving import make_server

from apps.signon.authenticators import authenticator_add, new_secret
from tests.support.cast import PASSWORD


class Provider:
    def __init__(self, server):
        self.server = server
        self.url = f"{'https' if server.ssl_context else 'http'}://localhost:{server.server_port}"
        self.token_requests = []
        # By path, a function that takes the JSON of an answer and returns what to change in it.
        self.edits = {}
        server.app.after_request(self._watch)

    def _watch(self, response):
        if flask.request.path == "/favicon.ico":
            return flask.Response(status=204)
        if flask.request.path == "/oauth2/token":
            self.token_requests.append(flask.request.form.to_dict())
        if edit := self.edits.get(flask.request.path):
            response.data = flask.json.dumps(response.json | edit(response.json))
        if response.mimetype == "text/html":  # Its pages would load files from the internet.
            response.data = re.sub(rb"(?s)<link.*?>|<script.*?</script>", b"", response.data)
        return response

    def knows(self, subject, **claims):
        requests.put(f"{self.url}/users/{subject}", json=claims, timeout=60).raise_for_status()

    def answer(self, url, **form):
        """Where the provider sends the browser back to."""
        return requests.post(url, form, allow_redirects=False, timeout=60).headers["Location"]

    def sign_in(self, client, subject, *, start=None, **claims):
        self.knows(subject, **claims)
        return client.get(self.answer(client.get(start or reverse("sign-on")).url, sub=subject))


@contextmanager
def running_provider():
    with run_server_in_thread(require_nonce=True) as server:
        yield Provider(server)


@contextmanager
def provider_with_tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(context)
    with make_server("127.0.0.1", 0, provider_app(), threaded=True, ssl_context=context) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Provider(server)
        finally:
            server.shutdown()


def sign_in(client, username, password=PASSWORD, **extra):
    return client.post(reverse("sign-in"), {"username": username, "password": password, **extra})


def is_signed_in(client):
    return client.get(reverse("account")).status_code == 200


def enrol(user):
    """Their authenticator app, whose present code is unused, and their recovery codes."""
    app = pyotp.TOTP(new_secret())
    codes = authenticator_add(user=user, secret=app.secret, code=code_of(app))
    user.authenticator.last_step -= 2
    user.authenticator.save()
    return app, codes


def code_of(app, *, seconds_ahead=0):
    return app.at(timezone.now() + timedelta(seconds=seconds_ahead))
