from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class GitConfig:
    cache_dir: Path
    local_roots: tuple[Path, ...] = ()
    proxy: str = field(default="", repr=False)
    no_proxy: str = ""
    ca_bundle: Path | None = None
    answer_seconds: float = 10  # how long a host may take to start sending
    stall_seconds: float = 60  # how long a transfer that has started may stand still
    checkout_bytes: int = 4 * 1024**3
