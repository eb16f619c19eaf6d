"""The keys of a one-machine portal, made at first start."""

import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from filelock import BaseFileLock, FileLock

from iacportal.files import data_dir, write_private

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Keys:
    secret_key: str
    encryption_keys: list[str]


def new_encryption_key() -> str:
    return Fernet.generate_key().decode()


def new_keys() -> Keys:
    return Keys(secrets.token_urlsafe(48), [new_encryption_key()])


def location() -> Path | None:
    """None in production, where the keys come from the environment."""
    return None if os.environ.get("DATABASE_URL") else data_dir() / "keys.json"


def load_or_create(path: Path) -> Keys:
    with lock(path):
        if not path.exists():
            save(path, new_keys())
    return load(path)


def load(path: Path) -> Keys:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise ImproperlyConfigured(
                f"{path} was written by a newer iacportal. Upgrade this one."
            )
        return Keys(stored["secret_key"], stored["encryption_keys"])
    except OSError as error:
        raise ImproperlyConfigured(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise ImproperlyConfigured(f"{path} is damaged. Put your copy of it back.") from None


def save(path: Path, keys: Keys) -> None:
    write_private(path, json.dumps({"format": FORMAT_VERSION, **vars(keys)}))
    # Data is about to depend on these keys, so their new name must outlast a power cut too.
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def lock(path: Path) -> BaseFileLock:
    """For writers. Readers need no lock, since the file is replaced in one step."""
    return FileLock(path.with_suffix(".lock"))
