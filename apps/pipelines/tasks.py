import gc
import logging
import threading

from celery.signals import task_prerun, worker_init, worker_ready
from django.db import close_old_connections

from apps.core.database import silent_transactions_limit
from apps.githosts.services import CHECK_TASK
from apps.pipelines.scheduler.batches import batch_continue
from apps.pipelines.worker import execution, salvage, scanning
from apps.pipelines.worker.git_events import polling, waiting
from apps.runs.models import Job
from apps.runs.queue import JOB_TASK
from apps.stacks.services.repositories import SCAN_TASK
from iacportal.celery import app
from iacportal.logs import about_run

logger = logging.getLogger(__name__)


@app.task(name=JOB_TASK)
def job_execute(job_id: int) -> None:
    if run_id := Job.objects.filter(pk=job_id).values_list("run", flat=True).first():
        with about_run(run_id):
            try:
                execution.job_execute(job_id)
                batch_continue(job_id)
            except Exception:
                # Celery would log it too late to tell the run.
                logger.exception("Job %s of run %s broke off", job_id, run_id)


@app.task(name=SCAN_TASK)
def scan_execute(scan_id: int) -> None:
    scanning.scan_execute(scan_id)


@app.task(name=CHECK_TASK)
def repository_check(connection_id: int) -> None:
    polling.repository_check(connection_id)


@app.task(name=waiting.BRANCHES_TASK)
def branches_check(repository_id: int) -> None:
    waiting.branches_check(repository_id)


@task_prerun.connect
def check_connection(**_: object) -> None:
    close_old_connections()


@worker_init.connect
def limit_silence(**_: object) -> None:
    silent_transactions_limit()


@worker_ready.connect
def start_salvaging(**_: object) -> None:
    threading.Thread(target=salvage.salvage_forever, name="salvage", daemon=True).start()


@worker_init.connect
def spare_the_collector(**_: object) -> None:
    """What is loaded by now lives as long as the worker, so no job should pay for collecting it."""
    gc.freeze()
    gc.set_threshold(20_000)
