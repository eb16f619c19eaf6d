"""Stand-ins, on loopback, for a provider mirror, a provider registry and a corporate proxy."""

import hashlib
import io
import json
import select
import socket
import ssl
import threading
import zipfile
from dataclasses import dataclass
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme

from iacportal.tools.contents import package_hash
from iacportal.tools.requirement import PLATFORM, Requirement
from iacportal.tools.seeds import seed_for

# What `providers lock` records on a Mac besides the zips' hashes: the hash of the Mac's files.
MAC_HASHES = ("h1:" + "M" * 42 + "A=", "zh:" + "d" * 64)


@dataclass(frozen=True)
class Package:
    """A provider's zip. Another `note` makes another build of the same version."""

    name: str
    version: str
    note: str = "as released"
    runs: bool = False  # holds the real provider of that name; enough for `init` if it does not

    @cached_property
    def files(self):
        program = f"#!/bin/sh\n# {self.note}\n".encode()
        if self.runs:
            seed = seed_for(Requirement(f"registry.terraform.io/hashicorp/{self.name}"))
            program = next(seed.folder.iterdir()).read_bytes()
        return {
            f"terraform-provider-{self.name}_v{self.version}": program,
            "NOTE": self.note.encode(),
        }

    @cached_property
    def zip(self):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in self.files.items():
                member = zipfile.ZipInfo(name)
                member.external_attr = 0o100755 << 16
                archive.writestr(member, content)
        return buffer.getvalue()

    @property
    def filename(self):
        return f"terraform-provider-{self.name}_{self.version}_{PLATFORM}.zip"

    @property
    def sha256(self):
        return hashlib.sha256(self.zip).hexdigest()

    @property
    def zh(self):
        return f"zh:{self.sha256}"

    @property
    def h1(self):
        files = self.files.items()
        return package_hash({name: hashlib.sha256(content).hexdigest() for name, content in files})


def lock_entry(address, version, hashes):
    listed = "".join(f'    "{each}",\n' for each in hashes)
    return f'provider "{address}" {{\n  version = "{version}"\n  hashes = [\n{listed}  ]\n}}\n'


class _Server(ThreadingHTTPServer):
    """Serves inside a `with` block."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class _Files(_Quiet):
    def do_GET(self):
        self.server.requests.append(self.path)
        token = self.server.token
        # As on real registries, packages come from addresses that take no token.
        guarded = token and not self.path.endswith((".zip", "SUMS", ".sig"))
        if guarded and self.headers["Authorization"] != f"Bearer {token}":
            return self.send_error(401)
        if (content := self.server.files.get(self.path)) is None:
            return self.send_error(404)
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    def do_HEAD(self):
        self.do_GET()


class HttpsSite(_Server):
    """Has a certificate for 127.0.0.1 and `*.example.test`, from the CA in `ca_bundle`."""

    def __init__(self, ca_bundle, token=""):
        super().__init__(_Files)
        self.ca_bundle, self.token = ca_bundle, token
        self.files, self.requests = {}, []
        authority = trustme.CA()
        authority.cert_pem.write_to_path(ca_bundle)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1", "*.example.test").configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/"

    @property
    def downloads(self):
        return [path for path in self.requests if path.endswith(".zip")]


class Mirror(HttpsSite):
    """Speaks the network mirror protocol."""

    def publish(self, address, package):
        index = self.files.setdefault(f"/{address}/index.json", {"versions": {}})
        index["versions"][package.version] = {}
        archives = {PLATFORM: {"url": package.filename, "hashes": [package.h1]}}
        self.files[f"/{address}/{package.version}.json"] = {"archives": archives}
        self.files[f"/{address}/{package.filename}"] = package.zip


class Registry(HttpsSite):
    """Speaks the provider registry protocol as `HOST`, which only a `Proxy` can reach."""

    HOST = "registry.example.test"

    def publish(self, namespace, package, key, signed_by=None):
        base = f"/v1/{namespace}/{package.name}"
        system, architecture = PLATFORM.split("_")
        platform = {"os": system, "arch": architecture}
        release = {"version": package.version, "protocols": ["5.0"], "platforms": [platform]}
        sums = f"{package.sha256}  {package.filename}\n{'d' * 64}  darwin_arm64.zip\n".encode()
        self.files.setdefault(f"{base}/versions", {"versions": []})["versions"].append(release)
        base += f"/{package.version}"
        self.files |= {
            "/.well-known/terraform.json": {"providers.v1": "/v1/"},
            f"{base}/{package.filename}": package.zip,
            f"{base}/SHA256SUMS": sums,
            f"{base}/SHA256SUMS.sig": (signed_by or key).sign(sums),
            f"{base}/download/{system}/{architecture}": {
                **platform,
                "protocols": ["5.0"],
                "filename": package.filename,
                "download_url": f"{base}/{package.filename}",
                "shasums_url": f"{base}/SHA256SUMS",
                "shasums_signature_url": f"{base}/SHA256SUMS.sig",
                "shasum": package.sha256,
                "signing_keys": {"gpg_public_keys": [{"ascii_armor": key.armored()}]},
            },
        }


class _Tunnel(_Quiet):
    def do_CONNECT(self):
        self.server.requests.append(self.path)
        with socket.create_connection(self.server.site.server_address) as site:
            self.send_response(200)
            self.end_headers()
            other = {site: self.connection, self.connection: site}
            while chunk := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(chunk)


class Proxy(_Server):
    """Connects every CONNECT request to one site, whatever host it names."""

    def __init__(self, site):
        super().__init__(_Tunnel)
        self.site, self.requests = site, []
        self.url = f"http://127.0.0.1:{self.server_port}"
