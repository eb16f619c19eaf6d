import itertools

import pytest

from iacportal.sandbox import Sandbox
from iacportal.tools import find_program


@pytest.fixture(scope="session")
def confined():
    return Sandbox(find_program("bwrap"))


@pytest.fixture(params=["confined", "unconfined"])
def sandbox(request, confined):
    return confined if request.param == "confined" else Sandbox(None)


@pytest.fixture
def workdir(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def start(tmp_path, workdir):
    """Start a shell script, or a list of arguments. Whatever is left running is killed."""
    numbers, started = itertools.count(), []

    def start(sandbox, command, **options):
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        record = tmp_path / f"record-{next(numbers)}"
        started.append(sandbox.start(argv, workdir=workdir, record=record, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def run(start):
    """Run a command that must succeed, and return its output."""

    def run(sandbox, command, **options):
        process = start(sandbox, command, **options)
        assert process.wait() == 0, process.stderr.read_text()
        return process.stdout.read_text()

    return run
