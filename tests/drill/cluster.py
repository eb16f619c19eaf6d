"""A production layout on loopback, in which each process can be ended and started on its own."""

import json
import secrets
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import redis
from psycopg.rows import dict_row

from apps.demo.aws import STATE_BUCKET, Moto
from iacportal.liveness import web_answers
from iacportal.tools import find_program
from tests.drill.balancer import Balancer
from tests.drill.service import Service
from tests.support.migrated import postgres_server
from tests.support.net import free_port
from tests.support.portal import Portal, eventually


class Cluster(Portal):
    def __init__(self, folder, exchanges):
        super().__init__(folder)
        self.exchanges = exchanges
        self._cleanup = ExitStack()
        self._querying = threading.Lock()
        self._connection = None

    @contextmanager
    def running(self):
        with self._cleanup:
            s3 = self._start_s3()
            self._start_postgres()
            self._start_redis()
            self.env |= {"IACPORTAL_URL": self.url}
            self._start_webs()
            self.scheduler = self._start_portal("scheduler", "scheduler")
            self.workers = [self._start_portal(f"worker{n}", "worker", "--jobs=2") for n in "123"]
            eventually(s3.try_to_make_state_bucket, "S3")
            self.wait_for_webs()
            yield self

    def wait_for_webs(self):
        for port in self._web_ports:
            eventually(lambda port=port: web_answers(f"127.0.0.1:{port}"), "a web process")

    def ask_redis(self, *command):
        """None while it is away."""
        with suppress(redis.ConnectionError), redis.from_url(self.env["REDIS_URL"]) as client:
            return client.execute_command(*command)

    def query(self, sql, *values):
        """None while the database is away. Far cheaper to repeat than a call to the API."""
        with self._querying, suppress(psycopg.OperationalError):
            if self._connection is None or self._connection.closed:
                self._connection = self._cleanup.enter_context(
                    psycopg.connect(self.database_url, autocommit=True, row_factory=dict_row)
                )
            return self._connection.execute(sql, values).fetchall()

    def _start_s3(self):
        moto = Moto.on_free_port()
        self.env = {name: v for name, v in self.env.items() if not name.startswith("AWS_")}
        self._start("s3", moto.argv)
        options = {
            "bucket_name": STATE_BUCKET,
            "endpoint_url": moto.url,
            "region_name": "us-east-1",
        }
        self.env |= moto.client_env | {
            "IACPORTAL_BUNDLE_STORAGE": "storages.backends.s3.S3Storage",
            "IACPORTAL_BUNDLE_STORAGE_OPTIONS": json.dumps(options),
            "no_proxy": "127.0.0.1",
        }
        return moto

    def _start_postgres(self):
        self.postgres = postgres_server(self.folder / "postgres")
        self._cleanup.callback(self.postgres.stop)
        self.database_url = self.env["DATABASE_URL"] = self.postgres.create_database(migrated=True)

    def _start_redis(self):
        port, password = free_port(), secrets.token_hex(12)
        options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", password]
        self.redis = self._start("redis", [find_program("redis-server"), *options])
        self.env["REDIS_URL"] = f"redis://:{password}@127.0.0.1:{port}/0"

    def _start_webs(self):
        self._web_ports = [free_port(), free_port()]
        self._cleanup.enter_context(Balancer(self.port, self._web_ports, self.exchanges).serving())
        self.webs = [
            self._start_portal(f"web{n}", "web", "--processes=1", f"--bind=127.0.0.1:{port}")
            for n, port in enumerate(self._web_ports, start=1)
        ]

    def _start_portal(self, name, *args):
        return self._start(name, [sys.executable, "-Pm", "iacportal", *args])

    def _start(self, name, command):
        folder = self.folder / name
        env = {**self.env, "IACPORTAL_DATA_DIR": str(folder)}
        service = Service(command, folder=folder, env=env)
        self._cleanup.callback(service.kill_with_descendants)
        return service
