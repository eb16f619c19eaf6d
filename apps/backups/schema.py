"""A database's tables as of some migrations, whichever release is running."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.migrations.state import ProjectState
from django.db.models import Model

from apps.accounts.models import User
from apps.audit.models import Event
from apps.core.errors import Conflict

Migration = tuple[str, str]

# `migrate` fills the first two again, and no browser stays signed in through a restore.
LEFT_OUT_APPS = ("auth", "contenttypes", "sessions")


@contextmanager
def snapshot() -> Iterator[None]:
    """Inside, every read sees the same moment, and no writer has to wait."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    else:
        with connection.cursor() as cursor:
            # `atomic` would begin IMMEDIATE, which keeps every writer out.
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """A transaction that migrations can run in. SQLite's need foreign keys off before it."""
    with connection.constraint_checks_disabled(), transaction.atomic():
        yield


def applied_migrations() -> list[Migration]:
    applied = set(MigrationRecorder(connection).applied_migrations())
    loader = MigrationLoader(None)
    if not applied.issuperset(loader.graph.nodes):
        # An earlier release migrated it, and may have had apps that this one has dropped.
        applied = {each for each in applied if each[0] in loader.migrated_apps}
    migrations = sorted(each for each in applied if each[0] not in LEFT_OUT_APPS)
    if not migrations:
        raise Conflict("This database holds no portal. Check --data-dir or DATABASE_URL.")
    if unknown := first_unknown(migrations):
        raise Conflict(f"A newer iacportal has migrated this database ({unknown}). Use that one.")
    return migrations


def first_unknown(migrations: Collection[Migration]) -> str | None:
    known = MigrationLoader(None).graph.nodes
    return next((".".join(each) for each in migrations if each not in known), None)


def models_as_of(migrations: list[Migration]) -> list[type[Model]]:
    return _kept_models(MigrationLoader(None).project_state(migrations))


def require_empty() -> None:
    """A portal that has been migrated or started, and never used, counts as empty."""
    tables = connection.introspection.table_names()
    own = {
        MigrationRecorder.Migration._meta.db_table,
        *connection.introspection.django_table_names(),
    }
    for table in tables:
        if table not in own:
            raise Conflict(f"The database has a table {table}. Restore into a new database.")
    if any(model._meta.db_table in tables and model.objects.exists() for model in (Event, User)):
        raise Conflict(
            "The database is not empty, and a restore replaces nothing. "
            "Restore into a new data folder, or a new PostgreSQL database."
        )


def rebuild_as_of(migrations: list[Migration]) -> list[type[Model]]:
    """Replace an empty database's tables with the ones that a backup's rows fit."""
    with connection.schema_editor() as editor:
        for table in connection.introspection.table_names():
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    needed = {step for each in migrations for step in graph.forwards_plan(each)}
    plan = [(graph.nodes[step], False) for step in needed]
    return _kept_models(executor.migrate(migrations, plan))


def migrate_forward() -> None:
    # PostgreSQL alters no table that has checks of foreign keys still pending.
    connection.check_constraints()
    call_command("migrate", verbosity=0)


def _kept_models(state: ProjectState) -> list[type[Model]]:
    models = state.apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.app_label not in LEFT_OUT_APPS]
