"""A stand-in for the current folder, in which `init` can run without changing the real one."""

import shutil
from contextlib import suppress
from pathlib import Path

from iacportal.tools.lockfile import LOCK_FILE

DATA_FOLDER = ".terraform"


def make_stand_in(scratch: Path) -> Path:
    """Links to all that is in and above the folder, so that a path such as `../vpc` still works."""
    here = Path.cwd()
    for real in [here, *here.parents]:
        twin = _twin(scratch, real)
        twin.mkdir(parents=True, exist_ok=True)
        with suppress(PermissionError):
            for entry in real.iterdir():
                is_private = real == here and entry.name in (DATA_FOLDER, LOCK_FILE)
                if not is_private and not here.is_relative_to(entry):
                    (twin / entry.name).symlink_to(entry)
    with suppress(FileNotFoundError):
        shutil.copyfile(LOCK_FILE, _twin(scratch, here) / LOCK_FILE)
    return _twin(scratch, here)


def _twin(scratch: Path, real: Path) -> Path:
    return scratch / "folder" / real.relative_to(real.anchor)
