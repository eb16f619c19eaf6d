"""moto, which stands in for AWS on loopback, and the changes made to the stacks that use it."""

import socket
import sys
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection

PROVIDER = "aws=6.46.0"
STATE_BUCKET = "shop-state"

# Replacements in a stack's main.tf.
NEXT_RELEASE = {'"1.4.0"': '"1.5.0"'}
OPEN_SSH_AND_REPLACE_TABLE = {'"10.20.0.0/24"': '"0.0.0.0/0"', '"order_id"': '"customer_id"'}

_HOST = "127.0.0.1"


@dataclass(frozen=True)
class Moto:
    port: int

    @classmethod
    def on_free_port(cls) -> "Moto":
        with socket.create_server((_HOST, 0)) as probe:
            return cls(probe.getsockname()[1])

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.port}"

    @property
    def argv(self) -> list[str]:
        return [sys.executable, "-Pm", "moto.server", f"--host={_HOST}", f"--port={self.port}"]

    @property
    def client_env(self) -> dict[str, str]:
        """With these, a client looks nowhere else for an endpoint or for credentials."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "moto-takes-any-id",
            "AWS_SECRET_ACCESS_KEY": "moto-takes-any-key",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def try_to_make_state_bucket(self) -> bool:
        """False while moto is still starting."""
        try:
            with closing(HTTPConnection(_HOST, self.port, timeout=60)) as connection:
                connection.request("PUT", f"/{STATE_BUCKET}")
                return connection.getresponse().status == 200
        except OSError:
            return False
