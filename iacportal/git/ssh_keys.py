"""Pasted SSH keys, put into the form that ssh insists on."""

import re

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from iacportal.git.errors import GitError
from iacportal.git.validation import DEFAULT_PORTS, split_host

MAX_LENGTH = 64 * 1024
HOST_KEY = re.compile(
    r"(?:(?P<marker>@cert-authority|@revoked)\s+)?(?:(?P<names>\S+)\s+)??"
    r"(?P<key>(?:ssh|ecdsa)-\S+\s+AAAA\S+)(?:\s.*)?"
)


def clean_ssh_key(text: str) -> str:
    key = "".join(f"{line}\n" for line in _lines(text, "SSH key"))
    if not re.match(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\n", key):
        raise GitError(
            "That is not an OpenSSH private key. Paste the file that starts with "
            "'-----BEGIN OPENSSH PRIVATE KEY-----', not the .pub or PuTTY file."
        )
    is_openssh = key.startswith("-----BEGIN OPENSSH")
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        if "Proc-Type: 4,ENCRYPTED" not in key:
            load(key.encode(), None, unsafe_skip_rsa_key_validation=True)
            return key
    except TypeError:
        pass  # how the library asks for a passphrase
    except (ValueError, UnsupportedAlgorithm):
        raise GitError(
            "The SSH key is incomplete, or of a kind that cannot be used. Paste the whole file, "
            "or make a new key with: ssh-keygen -t ed25519 -N ''"
        ) from None
    raise GitError(
        "The SSH key has a passphrase, which a worker cannot type. "
        "Remove it from a copy with: ssh-keygen -p -N '' -f KEY"
    )


def clean_known_hosts(text: str, *, host: str) -> str:
    """Lines of a known_hosts file. A key without a host name is taken to be `host`'s."""
    name, port = split_host(host)
    name = name.strip("[]")
    usual = port in (None, DEFAULT_PORTS["ssh"])
    known_as = name if usual else f"[{name}]:{port}"
    fix = (
        f"Paste what `ssh-keyscan {'' if usual else f'-p {port} '}{name}` prints, "
        "after comparing it with the keys that the host publishes."
    )
    entries, covered = [], False
    for line in _lines(text, "host key"):
        if line.startswith("#"):
            continue
        match = HOST_KEY.fullmatch(line)
        if not match or not _is_public_key(key := " ".join(match["key"].split())):
            raise GitError(f"A line is not a whole SSH host key; a fingerprint will not do. {fix}")
        names = match["names"] or known_as
        # Hashed names and patterns are left for ssh to judge.
        covered |= bool({name, known_as} & {*names.lower().split(",")} or {*"|*?"} & {*names})
        entries.append(" ".join(filter(None, (match["marker"], names, key))))
    if not covered:
        raise GitError(f"There is no host key for {known_as}. {fix}")
    return "".join(f"{entry}\n" for entry in entries)


def _is_public_key(key: str) -> bool:
    try:
        serialization.load_ssh_public_key(key.encode())
    except (ValueError, UnsupportedAlgorithm):
        return False
    return True


def _lines(text: str, what: str) -> list[str]:
    if len(text) > MAX_LENGTH:
        raise GitError(f"The {what} is longer than {MAX_LENGTH:,} characters. Paste only the key.")
    return [line.strip() for line in text.removeprefix("\ufeff").splitlines() if line.strip()]
