"""The backend that `init` really configured, whatever the configuration seemed to say."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from msgspec import Struct

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json

_ALWAYS_LOCKING = {"azurerm", "cloud", "cos", "gcs", "kubernetes", "oci", "pg", "remote"}
_ALWAYS_ENCRYPTED = {"azurerm", "cloud", "gcs", "oci", "remote"}
# Where a backend looks for a setting that its configuration leaves out.
_ENVIRONMENT = {
    ("http", "address"): "TF_HTTP_ADDRESS",
    ("http", "lock_address"): "TF_HTTP_LOCK_ADDRESS",
    ("pg", "conn_str"): "PG_CONN_STR",
    ("pg", "schema_name"): "PG_SCHEMA_NAME",
    ("kubernetes", "namespace"): "KUBE_NAMESPACE",
    ("cloud", "organization"): "TF_CLOUD_ORGANIZATION",
}
# Only these settings are ever shown.
_ADDRESS_SETTINGS = {
    "azurerm": ("storage_account_name", "container_name", "key"),
    "cloud": ("hostname", "organization"),
    "consul": ("path",),
    "cos": ("bucket", "prefix", "key"),
    "gcs": ("bucket", "prefix"),
    "kubernetes": ("namespace", "secret_suffix"),
    "local": ("path",),
    "oci": ("namespace", "bucket", "key"),
    "oss": ("bucket", "prefix", "key"),
    "remote": ("hostname", "organization"),
    "s3": ("bucket", "key"),
}
_CREDENTIAL_NAME = re.compile(
    r"(password|token|secret|credentials|headers|http_auth|client_certificate|secret_id"
    r"|(access|secret|encryption|customer|provided|private|client)_key(_pem)?)$"
)
_URL = re.compile(
    r"(?P<scheme>\w+)://(?:(?P<user>[^?#]*)@)?(?P<place>[^?#]*)(?:\?(?P<query>.*))?", re.S
)
_CONNECTION_SETTING = re.compile(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S*))")
_CREDENTIAL_PARAMETER = re.compile(
    r"(?:^|&)[\w-]*(?:password|token|secret|key|sig\w*)=([^&]+)", re.I
)


class InitialisedBackend(Struct):
    type: str
    config: dict[str, Json] = {}  # Holds credentials in clear.

    def address(self, env: Mapping[str, str]) -> str:
        """Where the state lives, in short and without any credential."""
        if self.type == "http":
            url = _URL.match(self.setting("address", env))
            return f"{url['scheme']}://{_place(url)}" if url else "http"
        if self.type == "pg":
            schema = self.setting("schema_name", env) or "terraform_remote_state"
            parts = [*_database(self.setting("conn_str", env), env), schema]
        else:
            parts = [self.setting(name, env) for name in _ADDRESS_SETTINGS.get(self.type, ())]
        path = "/".join(filter(None, parts))
        return f"{'gs' if self.type == 'gcs' else self.type}://{path}" if path else self.type

    def locks(self, env: Mapping[str, str]) -> bool:
        """Whether two runs are kept from writing at once. An unknown backend is not trusted to."""
        match self.type:
            case "s3":
                return self.config.get("use_lockfile") is True or bool(
                    self.config.get("dynamodb_table")
                )
            case "http":
                return bool(self.setting("lock_address", env))
            case "consul":
                return self.config.get("lock") is not False
            case "oss":
                return bool(self.config.get("tablestore_table"))
        return self.type in _ALWAYS_LOCKING

    def encrypts(self) -> bool | None:
        """Whether the state is encrypted at rest. None where only the server's owner can tell."""
        match self.type:
            case "local":
                return False
            case "cos":
                return self.config.get("encrypt") not in (False, "false")
            case "s3" | "oss":
                # A bucket can also encrypt by default, which its backend does not show.
                asked = self.config.get("encrypt") in (True, "true")
                return asked or bool(self.config.get("sse_customer_key")) or None
        return self.type in _ALWAYS_ENCRYPTED or None

    def secrets(self) -> list[str]:
        found: set[str] = set()
        pending = list(self.config.items())
        while pending:
            name, value = pending.pop()
            if _CREDENTIAL_NAME.search(name):
                found.update(jsontext.leaf_texts(value))
            elif isinstance(value, dict):
                pending.extend(value.items())
            elif isinstance(value, list):
                pending.extend((name, item) for item in value)
            elif isinstance(value, str):
                found.update(_embedded_credentials(value))
        return sorted(found - {""})

    def port(self, env: Mapping[str, str]) -> str:
        """Of a `pg` backend, where it is not the usual one and not part of the address."""
        port = _connection_settings(self.setting("conn_str", env)).get(
            "port", env.get("PGPORT", "")
        )
        return "" if port == "5432" else port

    def block(self, name: str) -> dict[str, Json]:
        """A nested block or object, which some backends keep in a list of one."""
        value = self.config.get(name)
        first = value[0] if isinstance(value, list) and value else value
        return first if isinstance(first, dict) else {}

    def setting(self, name: str, env: Mapping[str, str]) -> str:
        value = self.config.get(name)
        if value is None and (self.type, name) in _ENVIRONMENT:
            value = env.get(_ENVIRONMENT[self.type, name])
        return value if isinstance(value, str) else ""


class _Record(Struct):
    backend: InitialisedBackend | None = None


def initialised_backend(data: bytes) -> InitialisedBackend:
    """Read `.terraform/terraform.tfstate`. Without a backend in it, the state is local."""
    try:
        return jsontext.decode(data, _Record).backend or InitialisedBackend("local")
    except (ValueError, ArithmeticError, RecursionError):
        raise TfError(
            "The backend record in .terraform/terraform.tfstate cannot be read. "
            "Delete the .terraform folder, and anything else that writes there. Then start again."
        ) from None


def without_credentials(query: str) -> str:
    return _CREDENTIAL_PARAMETER.sub("", query)


def _place(url: re.Match[str]) -> str:
    # An `@` further on means that an unescaped password may reach into what looks like the host.
    return "…" if "@" in url.string[url.end("place") :] else url["place"]


def _connection_settings(text: str) -> dict[str, str]:
    return {name: quoted or bare for name, quoted, bare in _CONNECTION_SETTING.findall(text)}


def _database(connection: str, env: Mapping[str, str]) -> list[str]:
    if url := _URL.match(connection):
        return [_place(url).strip("/")]
    settings = _connection_settings(connection)
    return [
        settings.get("host", env.get("PGHOST", "")).strip("/"),
        settings.get("dbname", env.get("PGDATABASE", "")),
    ]


def _embedded_credentials(text: str) -> list[str]:
    url = _URL.match(text)
    if url is None:
        password = _connection_settings(text).get("password", "")
        return [password, re.sub(r"\\(.)", r"\1", password)]
    user, colon, password = (url["user"] or "").partition(":")
    # Over HTTP, a user name with no password is a token.
    is_token = not colon and url["scheme"].startswith("http")
    found = [user if is_token else password, *_CREDENTIAL_PARAMETER.findall(url["query"] or "")]
    return [*found, *map(unquote, found)]
