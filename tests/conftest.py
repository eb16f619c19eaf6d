import os

import pytest
from django.conf import settings

from apps.core.actor import SERVER_SHELL
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create
from tests.support.cast import make_cast
from tests.support.migrated import postgres_server
from tests.support.postgres import TEMPLATE


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="Run the fault drill at its full size.")


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    server = postgres_server(tmp_path_factory.mktemp("postgres"))
    yield server
    server.stop()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(postgres):
    settings.DATABASES["default"].update(
        HOST="127.0.0.1", PORT=postgres.port, PASSWORD=postgres.password
    )
    settings.DATABASES["default"]["TEST"]["TEMPLATE"] = TEMPLATE


@pytest.fixture
def cast(db):
    return make_cast()


@pytest.fixture
def repository(db):
    return repository_save(actor=SERVER_SHELL, name="infra", url="https://git.example.com/infra")


@pytest.fixture
def stack(cast, repository):
    return stack_create(
        actor=SERVER_SHELL, slug="web", environment=cast.prod, repository=repository
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The slowest files first, so that no worker is left alone with one at the end."""
    slowest = (
        "test_accessibility.py",
        "test_browser.py",
        "test_up.py",
        "test_production.py",
        "test_faults.py",
    )
    items.sort(key=lambda item: (item.path.name not in slowest, item.path.parent.name != "e2e"))


def pytest_sessionfinish(session):
    """A skip in CI would hide a missing browser or server."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("IACPORTAL_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests count as failures here.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
