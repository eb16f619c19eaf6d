"""Owns one command from start to end, and outlives the worker that asked for it.

Loaded by itself, in `python -I -S`. Standard input is a socket to the worker, which carries
the launch and then one-byte requests; its end means that the worker is gone. Every engine
command waits for this module to load, so it imports as little as it can.

Only Linux can adopt a command's orphans, and end the command if this process is killed.
Elsewhere, the command's process group is all that can be reached.
"""

import marshal
import os
import resource
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    # The same functions without the enums, which take longer to load than all the rest.
    import _signal as signal

INTERRUPT = b"i"
KILL = b"k"
OUTPUT_FILE = "stdout"
EXIT_FILE = "exit.json"
EXIT_FORMAT = 1
LENGTH_BYTES = 8

ON_LINUX = sys.platform == "linux"
WORKER = 0
OUTPUT = 1
CANNOT_START = 127
UMASK = 0o022
RETRY_SECONDS = 0.02
FULL_DISK_RETRY_SECONDS = 1
COPY_BYTES = 2**20
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
# macOS gives the second for a group that holds only zombies.
GROUP_HAS_ENDED = (ProcessLookupError, PermissionError)
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


class Command:
    def __init__(
        self,
        argv: list[str],
        env: dict[str, str],
        cwd: str,
        rlimits: dict[int, int],
        bwrap_options: bytes,
        namespaces: tuple[int, ...],
    ) -> None:
        self.confined = bool(bwrap_options)
        options_out, options_in = os.pipe()
        if self.confined:
            os.set_inheritable(options_out, True)
            argv = [argv[0], "--args", str(options_out), "--", *argv[1:]]
        else:
            prctl(PR_SET_CHILD_SUBREAPER, 1)
        if namespaces:
            import ctypes  # noqa: F401 - before the fork, so that it is loaded only once
        self.pid = os.fork()
        if self.pid == 0:
            try:
                if not self.confined:
                    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
                for descriptor in namespaces:
                    join(descriptor)
                become(argv, env, cwd, rlimits)
            except OSError as error:
                print(f"Cannot run {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
            finally:
                os._exit(CANNOT_START)
        os.close(options_out)
        try:
            with os.fdopen(options_in, "wb") as pipe:
                pipe.write(bwrap_options)
        except BrokenPipeError:
            return  # bubblewrap did not start, as its exit code will show
        if self.confined:
            # This can wait until bubblewrap is under way, as it keeps its own orphans.
            prctl(PR_SET_CHILD_SUBREAPER, 1)

    def interrupt(self) -> bool:
        """Signal the command's process group, as Ctrl-C would. False if it is not there yet."""
        # A signal would kill bubblewrap, and the sandbox's init would ignore it.
        if self.confined:
            found = [pid for init in children_of(self.pid) for pid in children_of(init)]
        else:
            found = [self.pid]
        try:
            if not found or (group := os.getpgid(found[0])) == os.getpgrp():
                return False
            os.killpg(group, signal.SIGINT)
        except GROUP_HAS_ENDED:
            return False
        return True

    def kill_group(self) -> None:
        from contextlib import suppress

        with suppress(*GROUP_HAS_ENDED):
            os.killpg(self.pid, signal.SIGKILL)

    def exit_code(self) -> int | None:
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        return shell_code(os.waitstatus_to_exitcode(status)) if pid else None


class OutputCopy:
    """Copies output from memory into room that was reserved on the disk, as far as it fits."""

    def __init__(self, record: str, room: int) -> None:
        self.file = os.open(f"{record}/{OUTPUT_FILE}", os.O_WRONLY)
        self.room = room
        self.copied = 0

    def keep_up(self) -> None:
        """For after a crash of the host. The room ahead is renewed, so that a log cannot use it."""
        try:
            if (behind := os.fstat(OUTPUT).st_size - self.copied) > 0:
                os.posix_fallocate(self.file, self.copied + self.room, behind)
                self.copy(self.copied + behind)
        except OSError:
            return

    def finish(self) -> None:
        """Also gives back the unused room, which a database on this disk may need."""
        self.copy(os.fstat(OUTPUT).st_size)
        os.ftruncate(self.file, self.copied)
        os.fsync(self.file)

    def copy(self, end: int) -> None:
        while self.copied < end and (
            chunk := os.pread(OUTPUT, min(COPY_BYTES, end - self.copied), self.copied)
        ):
            self.copied += os.pwrite(self.file, chunk, self.copied)


def prctl(option: int, value: int) -> None:
    if ON_LINUX:
        import ctypes

        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def join(namespace: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        raise OSError(ctypes.get_errno(), "the job's network cannot be entered")


def shell_code(code: int) -> int:
    """Report death by a signal as 128 plus its number, as bubblewrap does."""
    return code if code >= 0 else 128 - code


def become(argv: list[str], env: dict[str, str], cwd: str, rlimits: dict[int, int]) -> None:
    # Whatever the worker was started with, as under `nohup`, would pass on to the command.
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    os.umask(UMASK)
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), WORKER)
    for kind, wanted in rlimits.items():
        ceiling = resource.getrlimit(kind)[1]
        limit = min({wanted, ceiling} - {resource.RLIM_INFINITY}, default=wanted)
        # Some programs raise their own stack's.
        resource.setrlimit(kind, (limit, ceiling if kind == resource.RLIMIT_STACK else limit))
    os.chdir(cwd)
    os.execvpe(argv[0], argv, env)


def children_of(parent: int) -> list[int]:
    children = []
    for pid in sorted(int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit()):
        try:
            with os.fdopen(os.open(f"/proc/{pid}/stat", os.O_RDONLY), "rb") as stat:
                after_name = stat.read().rpartition(b")")[2].split()
        except OSError:
            continue  # it has just ended
        if after_name and int(after_name[1]) == parent:
            children.append(pid)
    return children


def signal_pipe() -> int:
    """A pipe that receives the number of every signal that matters here."""
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (*STOP_SIGNALS, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return reader


def receive(size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (chunk := os.read(WORKER, size - len(data))):
            sys.exit("The worker ended before the command could start.")
        data += chunk
    return data


def supervise(command: Command, signals: int, output: OutputCopy | None) -> int:
    sources = [signals, WORKER]
    stopping = interrupted = False
    while (code := command.exit_code()) is None:
        # Only ever once: a second interrupt makes the engine abandon the resource in progress.
        if stopping and not interrupted:
            interrupted = command.interrupt()
        if output:
            output.keep_up()
        timeout = RETRY_SECONDS if output or (stopping and not interrupted) else None
        ready = select.select(sources, [], [], timeout)[0]
        if signals in ready and STOP_SIGNALS.intersection(os.read(signals, 256)):
            stopping = True
        if WORKER in ready:
            request = os.read(WORKER, 1)
            if request == KILL:
                os.kill(command.pid, signal.SIGKILL)
            else:
                stopping = True
            if not request:
                sources.remove(WORKER)
    return code


def end_stragglers(signals: int) -> None:
    """Orphans are handed to this process, so having no children means that nothing is left."""
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            if select.select([signals], [], [], RETRY_SECONDS)[0]:
                os.read(signals, 256)
                continue
            for pid in children_of(os.getpid()):
                os.kill(pid, signal.SIGKILL)
    except ChildProcessError:
        return


def record_exit(record: str, code: int) -> None:
    folder = os.open(record, os.O_RDONLY | os.O_DIRECTORY)
    try:
        draft = os.open("exit.draft", os.O_WRONLY | os.O_CREAT, 0o600, dir_fd=folder)
        with os.fdopen(draft, "wb", buffering=0) as file:
            file.write(b'{"version": %d, "code": %d}\n' % (EXIT_FORMAT, code))
            os.fsync(draft)
        os.rename("exit.draft", EXIT_FILE, src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        os.close(folder)


def record_when_there_is_room(record: str, code: int, output: OutputCopy) -> None:
    """On a full disk a child goes on trying, until it succeeds or the worker removes the record.

    That child has the output and `keep_fds`, so nobody takes the record for complete meanwhile.
    """
    is_child = False
    while os.access(record, os.F_OK):
        try:
            if code:
                output.finish()
            record_exit(record, code)
            return
        except OSError:
            if not is_child:
                if os.fork():
                    return
                is_child = True
                os.close(WORKER)
        select.select([], [], [], FULL_DISK_RETRY_SECONDS)


def main() -> None:
    signals = signal_pipe()
    launch = marshal.loads(receive(int.from_bytes(receive(LENGTH_BYTES))))
    for descriptor in launch["keep_fds"]:
        os.set_inheritable(descriptor, False)
    output = OutputCopy(launch["record"], launch["room"]) if launch["room"] else None
    command = Command(**launch["command"])
    code = supervise(command, signals, output)
    try:
        if ON_LINUX:
            end_stragglers(signals)
        else:
            command.kill_group()
        if output:
            record_when_there_is_room(launch["record"], code, output)
        else:
            record_exit(launch["record"], code)
        if launch["scratch"]:
            import shutil

            shutil.rmtree(launch["scratch"], ignore_errors=True)
    finally:
        # A worker that is still there learns the result even when the disk is full.
        os._exit(code)
