"""The worker's handle on a supervised command."""

import json
import marshal
import os
import select
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from iacportal.sandbox import supervisor

# Where the flag is missing, as on macOS, it is enough that Python ignores SIGPIPE.
_NO_SIGPIPE: int = getattr(socket, "MSG_NOSIGNAL", 0)
_RESERVE = "reserve"
# As a script, it would be compiled again for every command.
_SUPERVISE = "import sys; sys.path.append(sys.argv[1]); import supervisor; supervisor.main()"


@dataclass(frozen=True)
class Launch:
    """What the supervisor runs. With `bwrap_options`, `argv` starts with bubblewrap."""

    argv: list[str]
    cwd: str
    rlimits: dict[int, int]
    env: dict[str, str] = field(default_factory=dict, repr=False)
    bwrap_options: bytes = field(default=b"", repr=False)
    namespaces: tuple[int, ...] = ()  # descriptors, among `keep_fds`, of those to join first


class Process:
    """A running command. Dropping the last reference to it interrupts the command."""

    def __init__(
        self, launch: Launch, *, record: Path, keep_fds: Sequence[int], scratch: str = ""
    ) -> None:
        self.stdout = recorded_output(record)
        self.stderr = record / "stderr"
        room = self._take_reserve(record / _RESERVE)
        self._channel, theirs = socket.socketpair()
        # Files, not pipes: an engine whose reader goes away dies without saving its state.
        with theirs, self.stdout.open("a+b") as stdout, self.stderr.open("ab") as stderr:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _SUPERVISE, Path(supervisor.__file__).parent],
                stdin=theirs.fileno(),
                stdout=stdout,
                stderr=stderr,
                cwd="/",
                env={},
                pass_fds=keep_fds,
                start_new_session=True,
            )
        message = marshal.dumps(
            {
                "command": asdict(launch),
                "record": str(record),
                "keep_fds": list(keep_fds),
                "scratch": scratch,
                "room": room,
            }
        )
        self._send(len(message).to_bytes(supervisor.LENGTH_BYTES) + message)

    @property
    def pid(self) -> int:
        """The supervisor's process id."""
        return self._supervisor.pid

    def wait(self, timeout: float | None = None) -> int | None:
        """The exit code (128 plus the number of a fatal signal), or None while it runs."""
        if self._supervisor.returncode is None:
            # The supervisor never writes, so the channel turns readable only when it ends.
            ended = select.poll()
            ended.register(self._channel, select.POLLIN)
            if not ended.poll(None if timeout is None else max(timeout, 0) * 1000):
                return None
        code = self._supervisor.wait()
        self._channel.close()
        return supervisor.shell_code(code)

    def interrupt(self) -> None:
        """Ask for a graceful stop. The command gets one SIGINT however often this is called."""
        self._send(supervisor.INTERRUPT)

    def kill(self) -> None:
        """End the command and all its children at once. An engine saves nothing."""
        self._send(supervisor.KILL)

    def _take_reserve(self, reserve: Path) -> int:
        """Its size, if the output now goes to memory and the supervisor copies it to the disk."""
        if not reserve.exists():
            return 0
        if not supervisor.ON_LINUX:
            reserve.unlink()
            return 0
        size = reserve.rename(self.stdout).stat().st_size
        descriptor = _file_in_memory()
        weakref.finalize(self, os.close, descriptor)
        self.stdout = Path(f"/proc/self/fd/{descriptor}")
        return size

    def _send(self, data: bytes) -> None:
        # A supervisor that has ended needs no more requests; wait() tells how it ended.
        with suppress(OSError):
            self._channel.sendall(data, _NO_SIGPIPE)


def reserve_output(record: Path, size: int) -> None:
    """Make the standard output of the command that will use `record` survive a full disk.

    `Process.stdout` is then in memory, and can be read for as long as that object lives. If the
    command fails, all of its output is in `recorded_output` before its exit is recorded.
    """
    record.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (record / _RESERVE).open("wb") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        else:
            file.write(bytes(size))


def _file_in_memory() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("stdout")
    # Some builds of Python lack that call.
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        return os.dup(file.fileno())


def recorded_output(record: Path) -> Path:
    """Unless the command failed and its exit is recorded, unused room may follow as NUL bytes."""
    return record / supervisor.OUTPUT_FILE


def recorded_exit(record: Path) -> int | None:
    """The exit code on disk; None while the command runs, or if its supervisor was lost."""
    try:
        written = json.loads((record / supervisor.EXIT_FILE).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return int(written["code"]) if written["version"] == supervisor.EXIT_FORMAT else None
