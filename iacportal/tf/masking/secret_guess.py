"""Whether a pasted variable looks secret. A person confirms it, so doubt leans towards yes.

Values can be a megabyte long, so every pattern here is matched in linear time.
"""

import re
from itertools import pairwise

from iacportal.tf.doctor.secretive import secrets_in

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]++")
_SECRET_WORD = re.compile(
    r"\w*(pass(word|wd|phrase|code)|secret|token|credential|(api|access|private|secret)key)s?"
    r"|pass|pwd?|psk|pat|pin|creds?|auth|dsn|sas|sig|salt|pepper|jwt|hmac|kubeconfig"
)
_SECRET_PAIR = re.compile(r"(^|_)(conn(ection)?_str(ing)?|webhook_url)(_|$)")
_OPEN_KEY = re.compile(
    r"^keys?(_|$)|(^|_)(public|pub|kms|partition|sort|hash|range|tag|label|state|object|s|cache"
    r"|routing|topology|project)_keys?(_|$)"
)
# `secret_name` and `max_tokens` say something about a secret, and are not one.
_ABOUT_A_SECRET = re.compile(
    r"^(max|min|num|enable|disable|is|has|use)_|_(names?|arns?|ids?|length|count|ttl|days|hours"
    r"|minutes|seconds|limit|size|path|file|dir|version|type|method|mode|policy|prefix|region"
    r"|host|port|user|username|endpoint|issuer|audience|algorithm|enabled|sha|commit|digest|tag)$"
)
_NO_SECRET = {"", "true", "false", "null"}
# A setting inside a value: of an HCL or JSON object, YAML, a connection string or a query.
_SETTING = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{1,100}+)(?:["']?\s{0,99}+=|["']\s{0,99}+:|:\s)
    (?=\s{0,99}+["']?(?P<value>[^\s;&,"'}]{0,100}+))""",
    re.VERBOSE,
)
_CREDENTIAL = re.compile(
    r"""://(?!git@)[^/\s@]++@|^[\w.-]++:[^\s@/]++@(tcp\(|[\w.-]++[:/])|PRIVATE\ KEY
    |\bBearer\ [\w.~+/-]{8}|(?<![\w-])eyJ[\w-]{8,}+\.eyJ""",
    re.VERBOSE,
)
_HEX = re.compile(r"[0-9a-fA-F]{32,}+")
_TOKEN = re.compile(r"[A-Za-z0-9+/_.~-]{16,}+={0,2}")


def name_looks_secret(name: str, value: str) -> bool:
    words = _words(name)
    joined = "_".join(words)
    if value.strip().lower() in _NO_SECRET:
        return False
    if _ABOUT_A_SECRET.search(joined) and not joined.endswith(("access_key_id", "secret_id")):
        return False
    has_key = ("key" in words or "keys" in words) and not _OPEN_KEY.search(joined)
    return has_key or any(map(_SECRET_WORD.fullmatch, words)) or bool(_SECRET_PAIR.search(joined))


def value_looks_secret(name: str, value: str) -> bool:
    if _CREDENTIAL.search(value) or any(secrets_in("", value)):
        return True
    for setting in _SETTING.finditer(value):
        if name_looks_secret(setting["name"], setting["value"]):
            return True
        # As in a list of environment variables: { name = "DB_PASSWORD", value = "…" }
        is_label = setting["name"] == "name" and setting["value"].isupper()
        if is_label and name_looks_secret(setting["value"], "given"):
            return True
    # IDs, digests and public keys are random too.
    joined = "_".join(_words(name))
    is_open = _ABOUT_A_SECRET.search(f"_{joined}") or "public_key" in joined
    return not is_open and _is_random(value.strip())


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-200:])]


def _is_random(text: str) -> bool:
    """Names are made of words, so they seldom change between capitals, small letters and digits."""
    if not _TOKEN.fullmatch(text):
        return False
    sorts = [(c.isupper(), c.isdigit()) for c in text[:200] if c.isalnum()]
    changes = sum(one != other for one, other in pairwise(sorts))
    is_mixed = len(set(sorts)) == 3 or text.isalnum()
    return bool(_HEX.fullmatch(text)) or (is_mixed and changes > 0.4 * len(sorts))
