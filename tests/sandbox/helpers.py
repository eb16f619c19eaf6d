import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from iacportal.tools import find_program

PATIENCE_SECONDS = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def command_lines():
    """The command line of every process, by its id."""
    lines = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            lines[int(path.parent.name)] = os.fsdecode(path.read_bytes())
    return lines


def python_as_plain_user(code, *args, bwrap_options=()):
    """Run Python without root's power over file permissions, and return its output."""
    command = [find_program("bwrap"), "--unshare-user", "--uid", "4242", "--gid", "4242"]
    command += ["--dev-bind", "/", "/", *bwrap_options, sys.executable, "-c", code, *args]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
