"""Calling a portal's API. The token goes to the address that was set, and nowhere else."""

import os
import re
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urljoin, urlsplit

import msgspec
import requests

from iacportal.tf.formats import jsontext
from iacportal.tfops.outcome import Failure

T = TypeVar("T")

_CA_SETTINGS = ("IACPORTAL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
_CHECK_URL = "Check IACPORTAL_URL: it is the address at which you open the portal in a browser."
_HINTS = {
    401: "Check IACPORTAL_TOKEN. You can make a new token on your account's page in the portal.",
    403: "Use a token with that role, or ask an administrator of the stack for it.",
    404: "Check the stack's name, and that IACPORTAL_URL and IACPORTAL_TOKEN are the right ones.",
}


class Unreachable(Failure):
    """It may pass by itself."""


class _Refusal(msgspec.Struct):
    code: str
    detail: str


class Client:
    def __init__(self) -> None:
        self.url = _portal_url()
        self._token = os.environ.get("IACPORTAL_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise Failure(
                "IACPORTAL_TOKEN does not hold a token.",
                "Set it to an API token, which you can make on your account's page in the portal.",
            )
        self._authorities = _authorities() if self.url.startswith("https:") else True

    def call(
        self,
        method: str,
        path: str,
        answer: type[T],
        *,
        query: Mapping[str, str | int] = {},
        body: Iterable[bytes] | None = None,
        seconds: float = 30,
    ) -> T:
        """`seconds` is the longest silence."""
        try:
            reply = requests.request(
                method,
                f"{self.url}/api/v1{path}",
                params=query,
                data=body,
                headers={"Content-Type": "application/octet-stream"} if body else {},
                auth=self._with_token,
                verify=self._authorities,
                timeout=seconds,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise self._unanswered(error) from None
        with suppress(msgspec.DecodeError):
            if 200 <= reply.status_code < 300:
                return jsontext.decode(reply.content, answer)
        raise self._refused(reply)

    # As a plain header, the token would give way to an entry in ~/.netrc.
    def _with_token(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _unanswered(self, error: requests.RequestException) -> Failure:
        """The error's own text could quote a proxy's password."""
        if isinstance(error, requests.exceptions.ProxyError | ValueError):
            return Unreachable(
                f"The proxy did not pass the request on to {self.url}.",
                "Check HTTPS_PROXY and HTTP_PROXY, or add the portal's host to NO_PROXY.",
            )
        cause: BaseException = error
        while earlier := cause.__cause__ or cause.__context__:
            cause = earlier
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Failure(
                f"The certificate of {self.url} is not trusted: {cause.verify_message}.",
                "If a private authority signs it, set IACPORTAL_CA_BUNDLE to that one's PEM file.",
            )
        reason = cause.strerror if isinstance(cause, OSError) else None
        reason = reason or ("it timed out" if isinstance(cause, TimeoutError) else "it broke off")
        return Unreachable(
            f"The connection to {self.url} failed: {reason}.",
            "Check IACPORTAL_URL and your network, and that the portal is running.",
        )

    def _refused(self, reply: requests.Response) -> Failure:
        status = reply.status_code
        kind = Unreachable if status >= 500 or status == 429 else Failure
        if reply.is_redirect:
            target = urlsplit(urljoin(self.url, reply.headers["Location"]))
            return Failure(
                f"{self.url} redirects to {target.scheme}://{target.netloc}, and the token "
                "follows no redirect.",
                "If the portal is there, set IACPORTAL_URL to that. If it is a proxy's sign-in "
                "page, have the proxy let /api/ through.",
            )
        with suppress(msgspec.DecodeError):
            detail = jsontext.decode(reply.content, _Refusal).detail
            if status == 401:
                detail = f"{self.url} does not know the token, or it has expired."
            return kind(detail, _HINTS.get(status, "Then run the command again."))
        if status == 413:
            return Failure(
                f"A proxy in front of {self.url} refuses an upload of this size.",
                "Ask an administrator to raise its limit, such as nginx's client_max_body_size.",
            )
        if kind is Unreachable:
            return kind(f"{self.url} answered {status}.", "Try again when the portal is back.")
        return Failure(f"{self.url} answered {status}, and not as a portal does.", _CHECK_URL)


def stack_path(slug: str) -> str:
    if not re.fullmatch(r"[\w-]+", slug):
        raise Failure(f"{slug!r} is not a stack's name.", "Give its name as the portal lists it.")
    return f"/stacks/{quote(slug)}"


def _portal_url() -> str:
    url = os.environ.get("IACPORTAL_URL", "").strip().rstrip("/").removesuffix("/api/v1")
    # With a user's name in it, it could hold a password, which messages would repeat.
    if re.fullmatch(r"https?://[^\s@?#]+", url):
        with suppress(requests.RequestException):
            requests.Request("GET", url).prepare()
            return url
    raise Failure(
        "IACPORTAL_URL does not hold the portal's address.",
        "Set it to one such as https://iac.example.com.",
    )


def _authorities() -> str | bool:
    """Those that are named, else the system's, where a company puts its own, else the bundled."""
    for name in _CA_SETTINGS:
        if path := os.environ.get(name):
            if not Path(path).exists():
                raise Failure(f"{name} names {path}, which does not exist.", "Correct or unset it.")
            return path
    return ssl.get_default_verify_paths().cafile or True
