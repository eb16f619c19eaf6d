"""Getting an apply's exit code and unsaved state into the database before its folder goes."""

import logging
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import msgspec

from apps.core.errors import PortalError
from apps.pipelines.folder import OF_RUN, JobFolder
from apps.pipelines.steps.masking import teach
from apps.pipelines.steps.safeguards import ApplyProgress, IdSecrets, collect
from apps.pipelines.worker.database import exit_store
from apps.pipelines.worker.specs import secrets_spec
from apps.repairs.unsaved import object_fingerprint
from apps.runs.jobs import job_abandon
from apps.runs.models import Job
from apps.stacks.effective import effective_variables
from iacportal.liveness import report_alive
from iacportal.sandbox import recorded_exit, recorded_output
from iacportal.tf.formats.events import EventReader
from iacportal.tf.masking.secrets import Scrubber

logger = logging.getLogger(__name__)

_POLL_SECONDS = 2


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
            collected = collect(folder, exit_code, stdout, partial(exit_store, job))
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
            time.sleep(10 * _POLL_SECONDS)
        time.sleep(_POLL_SECONDS)


def _catch_up_on_progress(folder: JobFolder, job: Job, stdout: Path) -> None:
    """The engine may have come further than its worker could report."""
    if not (folder.id_secrets_file.exists() and stdout.exists()):
        return
    secrets = msgspec.json.decode(folder.id_secrets_file.read_bytes(), type=IdSecrets)
    scrubber = Scrubber(secrets.values)
    teach(scrubber, secrets_spec(job.stack, effective_variables(job.stack)))
    progress = ApplyProgress(scrubber, secrets.unsafe_addresses, object_fingerprint)
    progress.follow(EventReader(stdout).read(final=True))
    done = sum(each.status == "done" for each in progress.resources.values())
    # After a crash of the host, it is the disk that can be behind.
    if done > sum(each["status"] == "done" for each in job.progress):
        job.set(**progress.columns())
