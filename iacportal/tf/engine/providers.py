"""The providers that one job sees, and what `init` says about those it lacks."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from iacportal.sandbox import Mount, Sandbox
from iacportal.tools.contents import Contents
from iacportal.tools.lockfile import Lock
from iacportal.tools.requirement import PLATFORM, Requirement
from iacportal.tools.seeds import REGISTRY_HOSTS
from iacportal.tools.store import Build, ProviderStore

# What `init` says as it looks for each provider: OpenTofu's wording, then Terraform's.
_SEARCHES = [
    re.compile(pattern)
    for pattern in (
        r'- Finding (?P<name>\S+) versions matching "(?P<constraints>.*)"\.\.\.',
        r"- Finding latest version of (?P<name>\S+)\.\.\.",
        r"- Reusing previous version of (?P<name>\S+) from .*",
        r'Finding matching versions for provider: (?P<name>\S+), \w+: "(?P<constraints>.*)"',
        r"(?P<name>\S+): (?:Finding latest version|Reusing previous version).*",
    )
]
_OUTDATED_LOCK = "does not match configured version constraint"


class ProviderView:
    """A mirror folder of links into the store, with one build for each provider."""

    def __init__(self, store: ProviderStore, sandbox: Sandbox, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._sandbox = sandbox
        self._links = Mount(folder, "/iacportal/providers")
        self._contents = Mount(store.contents_folder(), "/iacportal/store")
        self.mounts = (self._links, self._contents)
        self.path = sandbox.path_of(self._links)

    def show(self, builds: Iterable[Build]) -> None:
        shutil.rmtree(self._links.source)
        self.link(builds, self._links.source)

    def link(self, builds: Iterable[Build], folder: Path) -> None:
        """Lay the builds out in a new folder, as mirrors and `.terraform/providers` have them."""
        folder.mkdir(parents=True)
        contents = Path(self._sandbox.path_of(self._contents))
        for build in builds:
            link = folder / build.address / build.version / PLATFORM
            link.parent.mkdir(parents=True)
            link.symlink_to(contents / Contents.name_of(build.h1))


def cli_config(method: str, **settings: str) -> str:
    """CLI settings under which the engine installs providers in one way only."""
    body = "".join(f"    {name} = {json.dumps(value)}\n" for name, value in settings.items())
    return f"provider_installation {{\n  {method} {{\n{body}  }}\n}}\n"


def pinned_by(locks: Iterable[Lock], engine: str) -> dict[str, Requirement]:
    """What a lock file requires of each provider."""
    pinned = {lock.address: lock.requirement for lock in locks}
    if engine == "tofu":
        # OpenTofu takes over the versions in Terraform's lock file, though not the hashes.
        for address, requirement in list(pinned.items()):
            host, namespace, name = address.split("/")
            if (host, namespace) == (REGISTRY_HOSTS["terraform"], "hashicorp"):
                twin = f"{REGISTRY_HOSTS['tofu']}/{namespace}/{name}"
                pinned.setdefault(twin, Requirement(twin, requirement.constraints))
    return pinned


def sought_by_init(output: Path, engine: str) -> dict[str, Requirement]:
    """The providers that an `init` looked for, whether for a module or for the state.

    Empty if the configuration has outgrown its lock file, which no download can put right.
    """
    if any(_OUTDATED_LOCK in error for error in errors_in(output)):
        return {}
    sought: dict[str, Requirement] = {}
    for event in _events(output):
        for match in filter(None, (each.fullmatch(event["@message"]) for each in _SEARCHES)):
            name = match["name"]
            address = name if name.count("/") == 2 else f"{REGISTRY_HOSTS[engine]}/{name}"
            constraints = match.groupdict().get("constraints", "")
            sought.setdefault(address, Requirement(address, constraints))
    return sought


def errors_in(output: Path) -> list[str]:
    """The errors in a `-json` stream, each as the first paragraph of its text."""
    diagnostics = (event["diagnostic"] for event in _events(output) if "diagnostic" in event)
    return [
        " ".join((each["detail"].partition("\n\n")[0] or each["summary"]).split())
        for each in diagnostics
        if each["severity"] == "error"
    ]


def _events(output: Path) -> Iterator[dict[str, Any]]:
    with output.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            try:
                event = json.loads(line)
            except ValueError:
                continue  # the engines write some notices as plain text even under -json
            if isinstance(event, dict) and "@message" in event:
                yield event
