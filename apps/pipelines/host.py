"""What the operator has set up on this worker's host."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from iacportal import git, tools
from iacportal.sandbox import Mount, Sandbox, SandboxError
from iacportal.sandbox.sandbox import OPT_OUT


def is_sandboxed() -> bool:
    return bool(settings.SANDBOX != "none")


def sandbox() -> Sandbox:
    state_host = urlsplit(settings.STATE_URL).hostname or ""
    return Sandbox(
        bwrap=_bubblewrap() if is_sandboxed() else None,
        mounts=tuple(map(_mount, settings.SANDBOX_MOUNTS)),
        tool_dirs=settings.SANDBOX_TOOL_DIRS,
        hidden=(settings.DATA_DIR, settings.WORK_DIR, settings.ASSETS_DIR, Path.home()),
        proxy=settings.PROXY,
        no_proxy=",".join(filter(None, [settings.NO_PROXY, state_host])),
        ca_bundle=settings.CA_BUNDLE,
    )


def sandbox_problem() -> str:
    try:
        sandbox().check()
    except SandboxError as error:
        return str(error)
    return ""


def provider_store() -> tools.ProviderStore:
    return tools.ProviderStore(mirror=settings.PROVIDER_MIRROR)


def remote(
    url: str, access: Sequence[git.HostAccess], *, canceled: Callable[[], bool] = lambda: False
) -> git.Remote:
    """Of several credentials for one host, the last wins."""
    config = git.GitConfig(
        cache_dir=settings.GIT_CACHE_DIR,
        local_roots=settings.LOCAL_REPOSITORIES,
        proxy=settings.PROXY,
        no_proxy=settings.NO_PROXY,
        ca_bundle=settings.CA_BUNDLE,
    )
    by_host = {each.host: each for each in access}
    return git.Remote(url, config=config, access=[*by_host.values()], canceled=canceled)


def _bubblewrap() -> Path:
    try:
        return tools.find_program("bwrap")
    except tools.ToolError as error:
        raise SandboxError(f"{error} {OPT_OUT}") from None


def _mount(entry: str) -> Mount:
    match entry.strip().split(":"):
        case [source]:
            return Mount(Path(source), source)
        case [source, target] | [source, target, "ro"]:
            return Mount(Path(source), target)
        case [source, target, "rw"]:
            return Mount(Path(source), target, writable=True)
    raise SandboxError(f"IACPORTAL_SANDBOX_MOUNTS holds {entry!r}. Write SOURCE[:TARGET[:rw]].")
