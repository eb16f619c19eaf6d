"""Getting an apply's exit code and unsaved state into the database before its folder goes."""

import logging
import posixpath
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from apps.core.actor import WORKER
from apps.core.errors import PortalError
from apps.pipelines.folder import OF_RUN, JobFolder
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.progress import ApplyProgress, IdSecrets
from apps.pipelines.steps.root import ERRORED_STATE
from apps.pipelines.worker.reporter import Reporter
from apps.runs.jobs import apply_exit_record, job_abandon
from apps.runs.models import ORDERLY_EXIT_CODES, Job
from apps.states.recovery import state_rescue
from iacportal.liveness import report_alive
from iacportal.sandbox import WorkdirError, recorded_exit, recorded_output
from iacportal.tf.errors import TfError
from iacportal.tf.formats.events import EventReader, dumped_state
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.secrets import Scrubber

logger = logging.getLogger(__name__)

_LOOK_EVERY_SECONDS = 2


@dataclass(frozen=True)
class Collected:
    """What became of an apply's last state. After a crash, none of the three applies."""

    was_saved: bool = False
    rescued: bytes = b""
    is_lost: bool = False


def apply_collect(folder: JobFolder, job: Job, exit_code: int | None, stdout: Path) -> Collected:
    collected = _unsaved_state(folder, stdout) if exit_code != 0 else None
    collected = collected or Collected(was_saved=exit_code in ORDERLY_EXIT_CODES)
    # Before the exit code, which would otherwise unblock the stack for a moment.
    if collected.rescued:
        state_rescue(job=job, content=collected.rescued)
    # An orderly exit on record says that the state is safe. Without one, the stack is blocked.
    if exit_code is not None and not (collected.is_lost and exit_code in ORDERLY_EXIT_CODES):
        apply_exit_record(actor=WORKER, job=job, exit_code=exit_code)
    folder.mark_collected()
    return collected


def folders_salvage() -> None:
    """Collect and delete what dead workers have left on this host."""
    for folder in JobFolder.abandoned():
        try:
            with folder:
                _salvage(folder)
        except (OSError, PortalError):
            about = {"run_id": folder.path.name.removeprefix(OF_RUN)}
            logger.exception("%s could not be collected, and is kept", folder.path, extra=about)


def _salvage(folder: JobFolder) -> None:
    if folder.job_id and (job := Job.objects.filter(pk=folder.job_id).first()):
        if folder.applying_in is not None:
            record = folder.apply_record
            exit_code, stdout = recorded_exit(record), recorded_output(record)
            collected = apply_collect(folder, job, exit_code, stdout)
            if not collected.was_saved:
                _catch_up_on_progress(folder, job, stdout)
        job_abandon(job=job)


def salvage_forever() -> None:
    """For a thread in Celery's main process, which forks, and so must not use the database."""
    command = [sys.executable, "-Pm", "iacportal", "salvage"]
    while True:
        try:
            report_alive("worker")
            if JobFolder.count_abandoned():
                subprocess.run(command, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            logger.warning("What a dead job left could not be collected yet: %s", error)
            time.sleep(10 * _LOOK_EVERY_SECONDS)
        time.sleep(_LOOK_EVERY_SECONDS)


def _catch_up_on_progress(folder: JobFolder, job: Job, stdout: Path) -> None:
    """The engine may have come further than its worker could report."""
    if not (folder.id_secrets_file.exists() and stdout.exists()):
        return
    secrets = msgspec.json.decode(folder.id_secrets_file.read_bytes(), type=IdSecrets)
    context = JobContext(job, Reporter(job), folder, Scrubber(secrets.values))
    progress = ApplyProgress(context.scrubber, secrets.unsafe_addresses)
    progress.follow(EventReader(stdout).read(final=True))
    done = sum(each.status == "done" for each in progress.resources.values())
    # After a crash of the host, it is the disk that can be behind.
    if done > sum(each["status"] == "done" for each in job.progress):
        job.set(**progress.columns())


def _unsaved_state(folder: JobFolder, stdout: Path) -> Collected | None:
    """On a full disk the file is empty or cut off, and the engine prints the state instead."""
    is_lost = False
    for read in (partial(_errored_state, folder), partial(dumped_state, stdout)):
        # A link or a pipe is not the engine's.
        with suppress(FileNotFoundError, WorkdirError, TfError):
            if (content := read()) is not None:
                is_lost = True
                parse_state(content)
                return Collected(rescued=content)
    return Collected(is_lost=True) if is_lost else None


def _errored_state(folder: JobFolder) -> bytes:
    path = posixpath.join(folder.applying_in or ".", ERRORED_STATE)
    return folder.workdir.read(path, limit=sys.maxsize)
