"""The portal's processes, each on its own: what `up` and the containers run."""

import os
import signal
import sys
import threading

import click

from iacportal import liveness
from iacportal.cli.environment import data_dir_option, django_ready


@click.command()
@click.option("--bind", default="127.0.0.1:8000", show_default=True)
@click.option("--processes", default=2, show_default=True, type=click.IntRange(1))
@data_dir_option
def web(bind: str, processes: int) -> None:
    """Serve the pages, the API and the state backend."""
    _become(
        "gunicorn",
        "iacportal.wsgi",
        f"--bind={bind}",
        f"--workers={processes}",
        "--worker-class=gthread",
        "--threads=8",
        "--preload",
        "--graceful-timeout=5",
        "--no-control-socket",
        "--log-level=warning",
    )


@click.command()
@click.option("--jobs", type=click.IntRange(1), help="At a time. By default, 4 for each pool.")
@click.option(
    "--pool", "pools", multiple=True, metavar="LABEL", help="Serve this pool, not `default`."
)
@data_dir_option
def worker(jobs: int | None, pools: tuple[str, ...]) -> None:
    """Run plans and applies. On SIGTERM, finish the running ones and stop."""
    if pools:
        os.environ["IACPORTAL_WORKER_POOLS"] = ",".join(pools)
    # Each pool has its own room for checks, and together those must not take every place.
    jobs = jobs or 4 * len(os.environ.get("IACPORTAL_WORKER_POOLS", "default").split(","))
    if os.geteuid() == 0:
        click.echo("The worker runs as root. In production, give it a user of its own.", err=True)
        # Celery's own warning names an option that this command does not have.
        os.environ["PYTHONWARNINGS"] = "ignore:You're running the worker with superuser"
    _become(
        "celery",
        "--app=iacportal.celery",
        "--quiet",
        "worker",
        f"--concurrency={jobs}",
        f"--hostname=worker-{os.getpid()}@%h",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    )


@click.command()
@data_dir_option
def scheduler() -> None:
    """Send lost jobs again, end silent ones, poll repositories and send notifications."""
    with django_ready():
        from django.conf import settings

        from apps.pipelines.scheduler.loops import loops_start
        from apps.pipelines.scheduler.sweeper import Sweeper
        from iacportal import presence

        stopped = threading.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopped.set())
        presence.keep_announcing(settings.REDIS_URL, "scheduler")
        loops_start(stopped)
        Sweeper().run_until(stopped)
        presence.withdraw(settings.REDIS_URL)


@click.command()
@click.argument("process", type=click.Choice(["web", "worker", "scheduler"]))
@click.option("--bind", default="127.0.0.1:8000", show_default=True, help="The web server's.")
@data_dir_option
def health(process: str, bind: str) -> None:
    """Exit 0 if PROCESS is running well on this host."""
    if not (liveness.web_answers(bind) if process == "web" else liveness.is_alive(process)):
        raise click.ClickException(f"The {process} does not answer.")


@click.command(hidden=True)
def salvage() -> None:
    with django_ready():
        from apps.pipelines.worker.salvage import folders_salvage

        folders_salvage()


@click.command(hidden=True)
@click.option("--aws", is_flag=True)
def seed_demo(aws: bool) -> None:
    with django_ready():
        from apps.demo.history import aws_history_make, history_make

        history_make()
        if aws:
            aws_history_make()


def _become(module: str, *args: str) -> None:
    env = {**os.environ, "DJANGO_SETTINGS_MODULE": "iacportal.settings"}
    os.execve(sys.executable, [sys.executable, "-P", "-m", module, *args], env)
