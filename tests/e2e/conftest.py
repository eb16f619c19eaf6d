"""Real portals: web server, Celery worker, scheduler and Redis, on PostgreSQL and on SQLite."""

import secrets
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.migrated import sqlite_copy
from tests.support.portal import Portal
from tests.support.repos import Repo


def _started(folder, **options):
    portal = Portal(folder, **options)
    if not portal.database_url:
        sqlite_copy(portal.data_dir)
    return portal.start()


@pytest.fixture(scope="session")
def running_portal(postgres, tmp_path_factory, django_db_blocker):
    """Starts each kind of portal when it is first asked for. Tests share it."""
    portals = {}

    @contextmanager
    def use(database):
        if database not in portals:
            url = postgres.create_database(migrated=True) if database == "postgres" else None
            portals[database] = _started(tmp_path_factory.mktemp(database), database_url=url)
        with django_db_blocker.unblock(), portals[database].connected() as portal:
            if portal.cast is None:
                portal.add_cast()
            yield portal

    yield use
    for portal in portals.values():
        portal.stop()


@pytest.fixture
def portal(running_portal):
    """On PostgreSQL. In a test, models read and write this portal's database."""
    with running_portal("postgres") as portal:
        yield portal


@pytest.fixture(params=["postgres", "sqlite"])
def each_portal(request, running_portal):
    with running_portal(request.param) as portal:
        yield portal


@pytest.fixture
def own_portal(tmp_path, django_db_blocker):
    """Starts a portal that no other test shares, for tests that break or reconfigure it."""
    with ExitStack() as cleanup:

        def start(**options):
            folder = tmp_path / "portal"
            folder.mkdir()
            portal = _started(folder, **options)
            cleanup.callback(portal.stop)
            cleanup.enter_context(django_db_blocker.unblock())
            cleanup.enter_context(portal.connected())
            portal.add_cast()
            return portal

        yield start


@pytest.fixture
def slug():
    return f"stack-{secrets.token_hex(4)}"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")
