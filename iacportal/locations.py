import os
from pathlib import Path

import platformdirs


def data_dir() -> Path:
    """The folder that this host's portal processes share. Only their user can enter it."""
    chosen = os.environ.get("IACPORTAL_DATA_DIR") or platformdirs.user_data_path("iacportal")
    folder = Path(chosen).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
