"""A web site on loopback, for probes to look at."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BODY = "all is well, says body-marker-7731"


@contextmanager
def serve_site(certificate=None):
    """The server has `url`, and in `asked` the path of each request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as site:
        site.asked, site.closing = [], threading.Event()
        site.url = f"{'https' if certificate else 'http'}://127.0.0.1:{site.server_port}"
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            site.socket = context.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        asked = self.server.asked
        asked.append(self.path)
        if self.path == "/silent":
            self.server.closing.wait()
        elif self.path == "/garbled":
            self.wfile.write(f"{BODY}\r\n".encode())
        else:
            is_starting = self.path == "/starting" and asked.count(self.path) < 3
            self.send_response(503 if is_starting else 302 if self.path == "/moved" else 200)
            self.send_header("Location", "/health")
            self.end_headers()
            self.wfile.write(BODY.encode())

    def log_message(self, *args):
        pass
