"""Runs OpenTofu or Terraform for one job, in the sandbox, with providers from the store."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from iacportal.sandbox import Mount, Process, Sandbox, Workdir, remove_tree
from iacportal.tf.engine.download import Downloader
from iacportal.tf.engine.providers import ProviderView, cli_config, pinned_by, sought_by_init
from iacportal.tools import Engine, ProviderStore, ToolError
from iacportal.tools.lockfile import LARGEST_LOCK_FILE, LOCK_FILE, Lock, parse_locks, render_locks
from iacportal.tools.requirement import Requirement
from iacportal.tools.store import Build

Watch = Callable[[Process], int]
"""Blocks until the process ends and returns its exit code. It may raise once it has ended."""

_INIT = ("init", "-json", "-input=false")
# One try learns what the modules need, one what the state needs, and one succeeds.
_INIT_RETRIES = 3
_AUTOMATION = {"TF_INPUT": "0", "TF_IN_AUTOMATION": "1", "CHECKPOINT_DISABLE": "1"}
_RESERVED = ("TF_CLI_", "TF_PLUGIN_CACHE_", "TF_DATA_DIR", "TF_REATTACH_PROVIDERS")


@dataclass(frozen=True)
class Result:
    exit_code: int
    stdout: Path
    stderr: Path
    # An output in memory lasts only as long as this.
    process: Process | None = field(default=None, repr=False, compare=False)


def is_reserved_variable(name: str) -> bool:
    """Whether the engine never gets this variable, as it would add flags or swap providers."""
    return name in _AUTOMATION or name.startswith(_RESERVED)


class EngineSession:
    """One engine on one checkout.

    `root` is the root module's path in the checkout, and `scratch` a private folder outside it.
    """

    def __init__(
        self,
        *,
        engine: Engine,
        sandbox: Sandbox,
        store: ProviderStore,
        workdir: Workdir,
        root: str,
        scratch: Path,
        env: Mapping[str, str],
        mounts: Sequence[Mount],
        watch: Watch,
        keep_fds: Sequence[int] = (),
    ) -> None:
        self.engine = engine
        self.sandbox = sandbox
        self.store = store
        self.workdir = workdir
        self.root = root
        self.scratch = scratch
        self._env = env
        self._mounts = mounts
        self._watch = watch
        self._keep_fds = keep_fds
        self._view = ProviderView(store, sandbox, scratch / "providers")
        self._lock_file = str(Path(root, LOCK_FILE))
        self._providers = str(Path(root, ".terraform", "providers"))

    def run(
        self,
        args: Sequence[str],
        *,
        env: Mapping[str, str] = {},
        mounts: Sequence[Mount] = (),
        watch: Watch | None = None,
        record: str | None = None,
    ) -> Result:
        """Run one command. Its output and exit code go to the folder `records/<record>`."""
        process = self._start(
            args,
            workdir=self.workdir.path,
            cwd=self.root,
            config=cli_config("filesystem_mirror", path=self._view.path),
            env={**self._env, **env},
            mounts=[*self._mounts, *mounts, *self._view.mounts],
            record=record,
        )
        return Result((watch or self._watch)(process), process.stdout, process.stderr, process)

    def init(
        self,
        args: Sequence[str] = (),
        *,
        env: Mapping[str, str] = {},
        mounts: Sequence[Mount] = (),
    ) -> Result:
        """Run `init`; and again after fetching, if it sought providers that the store lacked.

        `env` and `mounts` carry the credentials for private modules and registries.
        """
        locks = self._read_locks()
        pinned = pinned_by(locks, self.engine.name)
        wanted = {address: Requirement(address) for address in self.store.addresses()} | pinned
        builds = {build.address: build for build in map(self.store.find, wanted.values()) if build}
        result = self._init_with(builds, locks, args, env, mounts)
        for _ in range(_INIT_RETRIES):
            if result.exit_code == 0:
                break
            sought = sought_by_init(result.stdout, self.engine.name)
            needed = self._obtain((pinned.get(each, sought[each]) for each in sought), env)
            if needed.items() <= builds.items():
                break  # it failed for another reason
            builds |= needed
            result = self._init_with(builds, locks, args, env, mounts)
        return result

    def restore_providers(self, *, env: Mapping[str, str] = {}) -> None:
        """Put the providers that `init` locked back into a copy of its workdir."""
        locks = self._read_locks()
        builds = self._obtain((lock.requirement for lock in locks), env)
        for lock in locks:
            # `init` always records the `h1:` hash of the build it used.
            if builds[lock.address].h1 not in lock.hashes:
                raise ToolError(
                    f"The provider {lock.requirement} on this worker is not the build that made "
                    "the plan. Give all workers the same system and providers, and plan again."
                )
        self.workdir.remove(self._providers)
        self._view.link(builds.values(), self.workdir.resolve(self._providers))

    def _read_locks(self) -> list[Lock]:
        try:
            content = self.workdir.read(self._lock_file, limit=LARGEST_LOCK_FILE)
        except FileNotFoundError:
            return []
        return list(parse_locks(content).values())

    def _init_with(
        self,
        builds: Mapping[str, Build],
        locks: Sequence[Lock],
        args: Sequence[str],
        env: Mapping[str, str],
        mounts: Sequence[Mount],
    ) -> Result:
        # The store has matched each build to its lock, perhaps by the hash of a zip. The engine
        # sees unpacked files, which it can check only against an `h1:` hash.
        completed = [
            replace(lock, hashes=lock.hashes | {builds[lock.address].h1})
            if lock.address in builds
            else lock
            for lock in locks
        ]
        self.workdir.remove(self._lock_file)
        if completed:
            self.workdir.write(self._lock_file, render_locks(completed))
        self.workdir.remove(self._providers)
        self._view.show(builds.values())
        return self.run([*_INIT, *args], env=env, mounts=mounts)

    def _obtain(
        self, requirements: Iterable[Requirement], env: Mapping[str, str]
    ) -> dict[str, Build]:
        # Nothing else: a stack's own proxy or CA could feed the store that all stacks share.
        tokens = {name: value for name, value in env.items() if name.startswith("TF_TOKEN_")}

        def init(folder: Path, config: str, mounts: Sequence[Mount]) -> tuple[int, Path]:
            process = self._start(_INIT, workdir=folder, config=config, env=tokens, mounts=mounts)
            return self._watch(process), process.stdout

        downloader = Downloader(self.sandbox, self.store.mirror, self.scratch / "download", init)
        try:
            return {
                requirement.address: self.store.obtain(
                    requirement, downloader.download, self._let_the_watcher_in
                )
                for requirement in requirements
            }
        finally:
            remove_tree(downloader.folder)

    def _let_the_watcher_in(self) -> None:
        """Cancelling and time limits act through the watcher, which needs a process to watch."""
        record = self._new_record()
        self._watch(self.sandbox.start(["true"], workdir=self.workdir.path, record=record))

    def _start(
        self,
        args: Sequence[str],
        *,
        workdir: Path,
        cwd: str = ".",
        config: str,
        env: Mapping[str, str],
        mounts: Sequence[Mount],
        record: str | None = None,
    ) -> Process:
        folder = self._new_record(record)
        binary = Mount(self.engine.path, f"/iacportal/bin/{self.engine.name}")
        settings = Mount(folder / "cli.tfrc", "/iacportal/cli.tfrc")
        settings.source.write_text(config)
        allowed = {name: value for name, value in env.items() if not is_reserved_variable(name)}
        return self.sandbox.start(
            [self.sandbox.path_of(binary), *args],
            workdir=workdir,
            cwd=cwd,
            env={**allowed, **_AUTOMATION, "TF_CLI_CONFIG_FILE": self.sandbox.path_of(settings)},
            mounts=[*mounts, binary, settings],
            record=folder,
            keep_fds=self._keep_fds,
        )

    def _new_record(self, name: str | None = None) -> Path:
        records = self.scratch / "records"
        numbered = (records / f"{number:03}" for number in itertools.count(1))
        folder = records / name if name else next(each for each in numbered if not each.exists())
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder
