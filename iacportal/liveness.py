"""Whether the portal's processes are well. Those that serve no port keep touching a file."""

import time
from contextlib import closing
from http.client import HTTPConnection

from iacportal.files import data_dir

_SILENCE_SECONDS = 60


def report_alive(process: str) -> None:
    (data_dir() / f"{process}.alive").touch()


def is_alive(process: str) -> bool:
    path = data_dir() / f"{process}.alive"
    return path.exists() and time.time() - path.stat().st_mtime < _SILENCE_SECONDS


def web_answers(address: str) -> bool:
    try:
        with closing(HTTPConnection(address, timeout=5)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except OSError:
        return False
