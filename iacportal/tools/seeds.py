"""The providers installed from conda-forge, which stand in for both engines' registries."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from iacportal.tools.cache import installed
from iacportal.tools.catalog import PROVIDER_PREFIX
from iacportal.tools.requirement import PLATFORM, Requirement

REGISTRY_HOSTS = {"tofu": "registry.opentofu.org", "terraform": "registry.terraform.io"}


@dataclass(frozen=True)
class Seed:
    version: str
    prefix: Path
    folder: Path

    def published_hashes(self) -> dict[str, str]:
        """The SHA-256 of each file in the folder, as its conda package states them."""
        hashes = {}
        for record in self.prefix.glob("conda-meta/*.json"):
            for entry in msgspec.json.decode(record.read_bytes())["paths_data"]["paths"]:
                path = self.prefix / entry["_path"]
                if path.is_relative_to(self.folder):
                    hashes[path.relative_to(self.folder).as_posix()] = entry["sha256"]
        return hashes


def seed_for(requirement: Requirement) -> Seed | None:
    """The newest installed build whose version would do."""
    host, namespace, name = requirement.address.split("/")
    if host not in REGISTRY_HOSTS.values():
        return None
    tree = Path("plugins", REGISTRY_HOSTS["terraform"], namespace, name)
    seeds = (
        Seed(each.version, each.prefix, each.prefix / tree / each.version / PLATFORM)
        for each in installed(PROVIDER_PREFIX + name)
    )
    usable = (seed for seed in seeds if requirement.allows(seed.version) and seed.folder.is_dir())
    return next(usable, None)
