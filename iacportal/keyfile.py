"""The keys of a one-machine portal, made at first start."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from iacportal.files import write_private

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Keys:
    secret_key: str
    encryption_keys: list[str]


def new_keys() -> Keys:
    return Keys(secrets.token_urlsafe(48), [Fernet.generate_key().decode()])


def load_or_create(path: Path) -> Keys:
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            write_private(path, json.dumps({"format": FORMAT_VERSION, **vars(new_keys())}))
    stored = json.loads(path.read_bytes())
    if stored["format"] > FORMAT_VERSION:
        raise ImproperlyConfigured(f"{path} was written by a newer iacportal. Upgrade this one.")
    return Keys(stored["secret_key"], stored["encryption_keys"])
