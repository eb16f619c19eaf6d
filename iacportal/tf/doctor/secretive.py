"""Names and values that look like secrets, though nothing marks them."""

import re
from collections.abc import Iterator

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.scrubber import HIDDEN

_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
# The end of a name says what it holds: `db_password` is one, and `password_length` is not.
_SECRET_NAME = re.compile(
    r"""(pass(word|wd|phrase)s?|(^|_)(pass|pwd|psk|pat|secrets?|tokens?|credentials?)|apikey
    |(^|_)(private|secret|access|api|app|auth|client|master|account|signing|encryption|license
        |shared|preshared|primary|secondary)_keys?
    |connection_strings?|kube_?config|kube_admin_config)
    (_(value|pem|openssh|pkcs8|b64|base64|raw|json|plain|plaintext|data|string|wo|v?\d+))*$""",
    re.VERBOSE,
)
_NOT_THE_SECRET = re.compile(
    r"(^|_)(enable|disable|create|use|is|has|manage|rotate|require|allow|generate|encrypted"
    r"|existing|pull|tls_secret|http_tokens|kms)(_|$)"
)
_PLACEHOLDER = re.compile(
    r"""[\W_x]*|<.*>|\$?\{.*\}|\$\w+|__\w+__|\#\{.*|true|false|null|none|required|optional
    |(change|replace|your|insert|enter|put)[\W_]?(me|this|it|with)?([\W_].*)?
    |todo|tbd|example|placeholder|dummy|redacted""",
    re.IGNORECASE | re.VERBOSE,
)
_REFERENCE = re.compile(
    r"arn:|projects/|alias/|op://|vault:|ENC\[|~/|\.\.?/|/[a-z][\w.-]*+/[\w./-]+$"
    r"|[\w./-]+\.(json|pem|key|ya?ml|txt)$|https://[\w.-]+\.vault\.azure\.net/"
)
_KNOWN_SECRET = re.compile(
    r"""-----BEGIN[A-Z ]*PRIVATE\ KEY-----[^-]*|\b(AKIA|ASIA)[A-Z0-9]{16}\b
    |\b(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|hvs\.|dop_v1_|AIza)[\w-]{16,}
    |(?<=://)[^/\s:@]*:(?![$<{*])[^/\s]+(?=@)|hooks\.slack\.com/services/[\w/]{20,}""",
    re.VERBOSE,
)
_URL_CREDENTIAL = re.compile(
    r"(?<=://)(?!git@)[^/\s@]+(?=@)|(?<=[?&])[\w-]*(password|token|secret|key|sig\w*)=[^&\s\"]+",
    re.IGNORECASE,
)


def is_secret_name(name: str) -> bool:
    words = "_".join(_WORD_BREAK.split(name[-200:])).lower()
    return bool(_SECRET_NAME.search(words)) and not _NOT_THE_SECRET.search(words)


def secrets_in(name: str, value: Json, *, is_sensitive: bool = False) -> Iterator[str]:
    """The texts in a value that look secret, by their own shape or by the name that they have."""
    if isinstance(value, dict):
        label = value.get("name")  # As in a list of environment variables.
        for key, item in value.items():
            inner = label if key == "value" and isinstance(label, str) else key
            holds_only_secrets = is_secret_name(name) and name.lower().endswith("passwords")
            inner = name if holds_only_secrets else inner
            yield from secrets_in(inner, item, is_sensitive=is_sensitive)
    elif isinstance(value, list):
        for item in value:
            yield from secrets_in(name, item, is_sensitive=is_sensitive)
    elif isinstance(value, str):
        is_real = not _PLACEHOLDER.fullmatch(value) and not _REFERENCE.match(value)
        if _KNOWN_SECRET.search(value) or (is_real and (is_sensitive or is_secret_name(name))):
            yield value


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where `without_secrets` would hide something."""
    for pattern in (_KNOWN_SECRET, _URL_CREDENTIAL):
        yield from (match.span() for match in pattern.finditer(text))


def without_secrets(text: str) -> str:
    return _URL_CREDENTIAL.sub(HIDDEN, _KNOWN_SECRET.sub(HIDDEN, text))
