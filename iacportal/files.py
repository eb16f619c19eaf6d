"""Files that only the portal's own user may read."""

import os
import tempfile
from pathlib import Path

import platformdirs


def data_dir() -> Path:
    """The folder that this host's portal processes share. Only their user can enter it."""
    chosen = os.environ.get("IACPORTAL_DATA_DIR") or platformdirs.user_data_path("iacportal")
    folder = Path(chosen).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def write_private(path: Path, text: str) -> None:
    """Write with mode 0600. After a crash the file is whole or absent."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
