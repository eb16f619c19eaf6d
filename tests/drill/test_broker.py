"""A moment that the drill meets only by luck: Redis dies while a worker holds a message."""

import os
import signal
import sys
import time
from contextlib import ExitStack

import redis
from celery import Celery

from apps.runs.queue import JOB_TASK
from iacportal.tools import find_program
from tests.drill.service import Service
from tests.support.migrated import sqlite_copy
from tests.support.net import free_port
from tests.support.portal import Portal, eventually


def signal_job_processes(worker, number):
    for pid in worker.children():
        os.kill(pid, number)


def test_a_worker_outlives_a_message_that_it_cannot_acknowledge(tmp_path):
    port = free_port()
    url = f"redis://127.0.0.1:{port}/0"
    portal = Portal(tmp_path, REDIS_URL=url)
    sqlite_copy(portal.data_dir)

    def deliver():
        with Celery(broker=url, set_as_current=False) as app, redis.from_url(url) as client:
            app.send_task(JOB_TASK, args=(0,), queue="jobs")
            eventually(lambda: worker.has_ended or not client.llen("jobs"), "the worker to take it")
        assert not worker.has_ended, worker.log.read_text()

    with ExitStack() as cleanup:

        def start(name, *command):
            service = Service(command, folder=tmp_path / name, env=portal.env)
            cleanup.callback(service.kill_with_descendants)
            return service

        options = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
        broker = start("redis", find_program("redis-server"), *options)
        worker = start("worker", sys.executable, "-Pm", "iacportal", "worker", "--jobs=2")
        eventually(lambda: "Ready to accept" in broker.log.read_text(), "Redis")
        deliver()

        # A message is acknowledged only when the job's process has accepted it.
        signal_job_processes(worker, signal.SIGSTOP)
        deliver()
        with redis.from_url(url) as client:
            client.client_pause(60_000, all=False)
        signal_job_processes(worker, signal.SIGCONT)
        time.sleep(2)  # For any acknowledgement to be sent, and held up.
        broker.kill()
        eventually(lambda: "broker lost" in worker.log.read_text(), "the worker to notice")

        broker.start()
        eventually(lambda: broker.log.read_text().count("Ready to accept") == 2, "Redis")
        deliver()
