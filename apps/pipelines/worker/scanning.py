"""Finding the root modules in a repository."""

import os
import posixpath
from contextlib import suppress

import msgspec
from django.utils import timezone

from apps.pipelines import host
from apps.pipelines.errors import EXPLAINED
from apps.pipelines.folder import JobFolder
from apps.stacks.models import Scan
from iacportal.sandbox import Workdir, WorkdirError
from iacportal.tf.language.config import config_names, find_root_modules


def scan_execute(scan_id: int) -> None:
    row = Scan.objects.filter(pk=scan_id)
    if not row.filter(status=Scan.Status.QUEUED).update(
        status=Scan.Status.RUNNING, updated_at=timezone.now()
    ):
        return
    scan = row.get()
    folder = JobFolder.create(f"job-of-scan-{scan_id}")
    assert folder is not None
    try:
        with folder:
            remote = host.remote(scan.repository.url, scan.repository.access)
            commit = remote.fetch(f"refs/heads/{scan.branch}")
            remote.checkout(commit.id, folder.workdir.path)
            roots = find_root_modules(_configuration_folders(folder.workdir))
    except (*EXPLAINED, OSError) as error:
        row.update(status=Scan.Status.FAILED, error=str(error))
    else:
        row.update(status=Scan.Status.FINISHED, commit=commit.id, roots=msgspec.to_builtins(roots))


def _configuration_folders(workdir: Workdir) -> dict[str, dict[str, bytes]]:
    folders = {}
    for path, _, names in os.walk(workdir.path):
        folder = posixpath.relpath(path, workdir.path)
        if loaded := config_names(names, "tofu"):
            # Of other files, such as var files, only the names matter.
            folders[folder] = dict.fromkeys(names, b"")
            for name in loaded:
                with suppress(FileNotFoundError, WorkdirError):
                    folders[folder][name] = workdir.read(posixpath.join(folder, name))
    return folders
