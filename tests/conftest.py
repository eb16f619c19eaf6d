import gc
import os

import pytest
from django.conf import settings

from apps.core.actor import SERVER_SHELL
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create
from iacportal.celery import app
from tests.support.cast import make_cast
from tests.support.migrated import postgres_server
from tests.support.postgres import TEMPLATE

# So that no worker is left alone with one of these at the end.
_LONGEST_FILES = {"test_up.py", "test_accessibility.py", "test_change.py", "test_api_schema.py"}


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="Run the fault drill at its full size.")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: `make test-all` runs it, and `make test` does not")
    config.addinivalue_line("markers", "smoke: `make test` runs it, although it is in tests/e2e")
    # This process has no broker. Otherwise each message would wait two seconds for one.
    app.conf.broker_transport_options["interval_start"] = 0


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for an engine or a server."""
    return min(os.cpu_count() + 1, 8)


def pytest_itemcollected(item):
    folder = item.path.parent.name
    if folder in ("e2e", "drill") and not item.get_closest_marker("smoke"):
        item.add_marker("slow")
    if "evidence" in item.fixturenames and folder == "drill":
        item.add_marker(pytest.mark.xdist_group("drill"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    def is_long(item):
        return item.path.name in _LONGEST_FILES or bool(item.get_closest_marker("xdist_group"))

    items.sort(key=is_long, reverse=True)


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


def pytest_collection_finish():
    """What is loaded by now stays to the end, so no test should pay for collecting it."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish(session):
    """A skip in CI would hide a missing browser or server."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("IACPORTAL_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests count as failures here.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
