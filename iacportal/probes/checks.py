"""Probes side by side, each tried until it passes or runs out of retries or time."""

import http.client
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from iacportal.probes.addresses import Address, require_allowed
from iacportal.probes.errors import ProbeError, Refused
from iacportal.probes.targets import Endpoint, parse_target

MAX_BODY_BYTES = 2**20
SILENCE_SECONDS = 10

_ADDRESSES_NAMED = 5


@dataclass(frozen=True)
class Spec:
    kind: str
    target: str
    expect_status: int = 200
    expect_text: str = ""
    verify_tls: bool = True
    expect_address: str = ""
    retries: int = 0
    pause_seconds: float = 1
    deadline_seconds: float = 60
    allow_loopback: bool = False


def attempt(spec: Spec) -> str:
    """It returns what was seen, or raises `ProbeError`."""
    endpoint = parse_target(spec.kind, spec.target)
    addresses = _resolve(endpoint.host)
    for address in addresses:
        require_allowed(address, allow_loopback=spec.allow_loopback)
    if spec.kind == "dns":
        return _judge_addresses(spec, addresses)
    with _connect(addresses, endpoint.port) as connection:
        if spec.kind == "tcp":
            return f"Port {endpoint.port} accepted a connection."
        try:
            return _ask(spec, endpoint, connection)
        except ssl.SSLCertVerificationError as error:
            reason = error.verify_message.rstrip(".")
            raise ProbeError(f"The certificate is not valid: {reason}.") from None
        except ssl.SSLError as error:
            raise ProbeError(f"TLS failed ({error.reason}). Does this port speak it?") from None
        except OSError as error:
            raise ProbeError(f"It connected, but got no full answer: {_cause(error)}.") from None
        except (http.client.HTTPException, ValueError):
            raise ProbeError("The answer is not valid HTTP.") from None


@dataclass(frozen=True)
class Outcome:
    passed: bool
    detail: str
    attempts: int


def run_probes(specs: Sequence[Spec]) -> list[Outcome]:
    trials = [_Trial(spec) for spec in specs]
    for trial in trials:
        trial.start()
    return [trial.result() for trial in trials]


class _Trial(threading.Thread):
    """A daemon, as neither a resolver nor a server that drips its answer can be cut short."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(daemon=True)
        self._spec = spec
        self._deadline = time.monotonic() + spec.deadline_seconds
        self._late = f"The deadline of {spec.deadline_seconds:g} s ran out."
        self._outcome = Outcome(False, self._late, 1)

    def run(self) -> None:
        spec = self._spec
        for number in range(1, spec.retries + 2):
            try:
                self._note(Outcome(True, attempt(spec), number))
                return
            except ProbeError as error:
                is_last = isinstance(error, Refused) or number > spec.retries
                detail = str(error) if is_last else f"{error} {self._late}"
                self._note(Outcome(False, detail, number))
                if is_last or time.monotonic() + spec.pause_seconds >= self._deadline:
                    return
            time.sleep(spec.pause_seconds)

    def result(self) -> Outcome:
        self.join(self._deadline - time.monotonic())
        return self._outcome

    def _note(self, outcome: Outcome) -> None:
        if time.monotonic() < self._deadline:
            self._outcome = outcome


def _resolve(host: str) -> list[Address]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise ProbeError(f"{host} does not resolve: {_cause(error)}.") from None
    return list(dict.fromkeys(ip_address(place[0]) for *_, place in found))


def _judge_addresses(spec: Spec, addresses: list[Address]) -> str:
    named = ", ".join(map(str, addresses[:_ADDRESSES_NAMED]))
    if spec.expect_address and ip_address(spec.expect_address) not in addresses:
        raise ProbeError(f"It resolves to {named}, not to {spec.expect_address}.")
    return f"It resolves to {named}."


def _connect(addresses: list[Address], port: int) -> socket.socket:
    """By address: looking the name up again could give one that was never checked."""
    for address in addresses:
        try:
            return socket.create_connection((str(address), port), SILENCE_SECONDS)
        except OSError as error:
            problem = f"Port {port} of {address} cannot be reached: {_cause(error)}."
    raise ProbeError(problem)


def _ask(spec: Spec, endpoint: Endpoint, connection: socket.socket) -> str:
    client = http.client.HTTPConnection(endpoint.host, endpoint.port)
    if endpoint.is_tls:
        client.default_port = http.client.HTTPS_PORT
        connection = _tls(spec).wrap_socket(connection, server_hostname=endpoint.host)
    client.sock = connection
    with connection:
        client.request("GET", endpoint.path, headers={"User-Agent": "iacportal-probe"})
        with client.getresponse() as answer:
            seen = _judge_answer(spec, answer)
    if not endpoint.is_tls:
        return seen
    return f"{seen} The certificate {'is valid' if spec.verify_tls else 'was not checked'}."


def _tls(spec: Spec) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not spec.verify_tls:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _judge_answer(spec: Spec, answer: http.client.HTTPResponse) -> str:
    seen = f"It answered {answer.status}"
    if answer.status != spec.expect_status:
        hint = " Redirects are not followed." if answer.status // 100 == 3 else ""
        raise ProbeError(f"{seen}, not {spec.expect_status}.{hint}")
    if not spec.expect_text:
        return f"{seen}."
    if spec.expect_text.encode() not in (body := answer.read(MAX_BODY_BYTES)):
        place = "body" if len(body) < MAX_BODY_BYTES else "first MiB of the body"
        raise ProbeError(f"{seen}, but the {place} lacks the expected text.")
    return f"{seen}, with the expected text."


def _cause(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
