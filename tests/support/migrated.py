"""Empty databases that are migrated once and then copied, which is forty times as quick."""

import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import psycopg
from filelock import FileLock

from tests.support.postgres import TEMPLATE, Postgres

_ROOT = Path(__file__).parents[2]
_CACHE = _ROOT / ".pytest_cache" / "migrated"


def postgres_server(folder):
    """A running server, on which `create_database(migrated=True)` works."""
    shutil.copytree(_templates() / "postgres", folder, dirs_exist_ok=True)
    return Postgres(folder)


def sqlite_copy(data_dir):
    shutil.copy(_templates() / "portal.sqlite3", data_dir)


@cache
def _templates():
    sources = sorted([*_ROOT.glob("apps/*/migrations/*.py"), _ROOT / "requirements.txt"])
    folder = _CACHE / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    with FileLock(f"{_CACHE}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(_CACHE, ignore_errors=True)
            _build(folder)
            (folder / "complete").touch()
    return folder


def _build(folder):
    (folder / "postgres").mkdir(parents=True)
    server = Postgres(folder / "postgres")
    try:
        with psycopg.connect(server.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {TEMPLATE}")
        for url in (server.url(TEMPLATE), ""):
            env = {**os.environ, "DATABASE_URL": url, "IACPORTAL_DATA_DIR": str(folder)}
            migrate = [sys.executable, "-m", "iacportal", "migrate"]
            subprocess.run(migrate, env=env, check=True, stdout=subprocess.DEVNULL)
    finally:
        server.stop()
