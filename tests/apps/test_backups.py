"""Backups between real databases, with no portal running."""

import json
import subprocess
import threading
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.core.files.storage import storages
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from apps.accounts.models import Team, User
from apps.audit import signing
from apps.audit.services import chain_first_break
from apps.backups import archive, saving
from apps.backups.restoring import _tables_load, backup_restore, dump_adopt
from apps.backups.saving import backup_save
from apps.backups.schema import all_or_nothing
from apps.core.actor import SERVER_SHELL
from apps.core.errors import PortalError
from apps.policies.models import Freeze
from apps.receipts.models import Receipt
from apps.retention.rules import PRUNED_LOG
from apps.runs.models import Run
from apps.signon.models import Identity
from apps.stacks.models import Stack
from apps.states.models import Pruned, StateVersion
from apps.states.versions import held_version
from iacportal import keyfile, signed
from iacportal.receipt import KIND
from tests.support import retention
from tests.support.backups import BUNDLE, SECRET, STATE, all_rows, bundles_in
from tests.support.portal import Portal

# As release 0.1.0 wrote it. Every later release must restore it, so never make it again.
FIRST_RELEASE = Path(__file__).parent / "backups" / "0.1.0.backup"
# The same goes for this one, which it wrote with single sign-on on, after ana had signed in.
WITH_SIGN_ON = FIRST_RELEASE.with_name("0.1.0-sign-on.backup")
# The tables that it then had besides, and those that each refers to.
ALLAUTH_TABLES = {
    "account_emailaddress": ["accounts_user"],
    "account_emailconfirmation": ["account_emailaddress"],
    "socialaccount_socialapp": [],
    "socialaccount_socialaccount": ["accounts_user"],
    "socialaccount_socialtoken": ["socialaccount_socialaccount", "socialaccount_socialapp"],
}


@pytest.fixture
def database(postgres, tmp_path, settings, django_db_blocker):
    """Connects to a new database with a bundle storage of its own."""

    @contextmanager
    def connect(vendor):
        folder = tmp_path / vendor
        folder.mkdir()
        bundles_in(settings, folder / "bundles")
        url = postgres.create_database() if vendor == "postgres" else None
        with django_db_blocker.unblock(), Portal(folder, database_url=url).connected():
            yield

    return connect


@pytest.fixture
def first_keys(settings):
    keys = keyfile.load(FIRST_RELEASE.with_name("made-up-keys.json"))
    settings.SECRET_KEY, settings.ENCRYPTION_KEYS = keys.secret_key, keys.encryption_keys


def restore(path, **options):
    return backup_restore(actor=SERVER_SHELL, path=path, **options)


def assert_history_is_whole():
    stack = Stack.objects.get(slug="shop")
    assert stack.variables.get().value == SECRET
    assert held_version(stack).read() == STATE
    with storages["bundles"].open("run-1.bundle") as bundle:
        assert bundle.read() == BUNDLE
    assert Freeze.objects.get().length == timedelta(days=1, microseconds=1)
    assert chain_first_break() is None
    assert signed.verify(Receipt.objects.get().document, kind=KIND, key=signing.public_key())


def save_while_someone_writes(path, monkeypatch):
    def write():
        Team.objects.create(name="too late")
        connection.close()

    def table_save(model, *args):
        if model.__name__ == "Event":
            writer = threading.Thread(target=write)
            writer.start()
            writer.join()
        return original(model, *args)

    original = saving.table_save
    with monkeypatch.context() as patch:
        patch.setattr(saving, "table_save", table_save)
        backup_save(actor=SERVER_SHELL, path=path)
    assert Team.objects.filter(name="too late").exists()


def assert_same_but_for_the_restore(rows):
    now = all_rows()
    assert now["audit_event"][:-1] == rows["audit_event"]
    for table in rows.keys() - {"audit_event", "audit_follower"}:
        assert now[table] == rows[table], table


def fail_to_restore(path, monkeypatch):
    def fill_the_disk(name, content):
        Path(storages["bundles"].location).mkdir()
        Path(storages["bundles"].path(name)).write_bytes(content.read(10))
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(storages["bundles"], "save", fill_the_disk)
        with pytest.raises(OSError, match="No space"):
            restore(path)


@pytest.mark.slow
def test_the_first_releases_backup_restores_and_survives_the_way_to_postgres_and_back(
    database, first_keys, settings, tmp_path, monkeypatch
):
    first, second = tmp_path / "first.backup", tmp_path / "second.backup"
    settings.SECRET_KEY = "the first one was lost"
    with database("sqlite"):
        connection.cursor().execute("PRAGMA journal_mode=WAL")  # As the portal's settings do.
        _, [voided] = restore(FIRST_RELEASE, other_secret_key=True)
        assert (voided.was, voided.run.status) == ("approved", "stale")
        assert_history_is_whole()
        deleted_id = Team.objects.create(name="deleted").pk
        Team.objects.all().delete()
        rows = all_rows()
        save_while_someone_writes(first, monkeypatch)
        with pytest.raises(PortalError, match="replaces nothing"):
            backup_save(actor=SERVER_SHELL, path=first)
    assert first.stat().st_mode & 0o777 == 0o600
    assert not list(tmp_path.glob("*.partial"))

    with database("postgres"):
        call_command("migrate", "accounts", "0001", verbosity=0)
        restore(first)
        assert_same_but_for_the_restore(rows)
        assert_history_is_whole()
        with pytest.raises(PortalError, match="not empty"):
            restore(first)
        assert Team.objects.create(name="new").pk > deleted_id
        rows = all_rows()
        save_while_someone_writes(second, monkeypatch)

    with database("second-sqlite"):
        fail_to_restore(second, monkeypatch)
        assert connection.introspection.table_names() == []
        restore(second)
        assert_same_but_for_the_restore(rows)
        assert_history_is_whole()


def allauth_database_make():
    with archive.reading(WITH_SIGN_ON) as backup, all_or_nothing():
        _tables_load(backup)
    for table, parents in ALLAUTH_TABLES.items():
        keys = "".join(
            f", {each}_id bigint REFERENCES {each} (id) DEFERRABLE INITIALLY DEFERRED"
            for each in parents
        )
        connection.cursor().execute(f"CREATE TABLE {table} (id bigint PRIMARY KEY{keys})")
    for app in ("account", "socialaccount"):
        MigrationRecorder(connection).record_applied(app, "0001_initial")


def assert_ana_is_linked():
    identity = Identity.objects.get()
    assert (identity.subject, identity.user.username) == ("s1", "ana")
    assert identity.user.teams.get().name == "Platform"


@pytest.mark.slow
def test_the_first_releases_backup_with_single_sign_on_restores(database, first_keys):
    with database("sqlite"):
        restore(WITH_SIGN_ON)
        assert_ana_is_linked()


@pytest.mark.parametrize("vendor", ["sqlite", "postgres"])
@pytest.mark.slow
def test_a_database_with_allauths_tables_backs_up_migrates_and_deletes_users(
    database, first_keys, tmp_path, vendor
):
    with database(vendor):
        allauth_database_make()
        before = backup_save(actor=SERVER_SHELL, path=tmp_path / "before")
        with archive.reading(WITH_SIGN_ON) as released:
            assert before.migrations == released.manifest.migrations
        dump_adopt(actor=SERVER_SHELL)  # It migrates, and in one transaction at that.
        assert not ALLAUTH_TABLES.keys() & set(connection.introspection.table_names())
        assert_ana_is_linked()
        assert backup_save(actor=SERVER_SHELL, path=tmp_path / "after").tables["accounts_user"].rows
        User.objects.all().delete()
        assert not Identity.objects.exists()
        MigrationRecorder(connection).record_applied("future", "0001_initial")
        with pytest.raises(PortalError, match=r"newer iacportal.*future\.0001_initial"):
            backup_save(actor=SERVER_SHELL, path=tmp_path / "newer")


@pytest.mark.slow
def test_sqlite_is_pruned_and_what_is_left_restores(database, first_keys, settings, tmp_path):
    path = tmp_path / "pruned.backup"
    with database("sqlite"):
        restore(FIRST_RELEASE)
        run = Run.objects.get(status="applied")
        run.log_chunks.create(text="Apply complete!\n")
        retention.write(run, 8, 9, 10)
        Run.objects.filter(pk=run.pk).update(ended_at=retention.ago(40))
        StateVersion.objects.update(created_at=retention.ago(40))
        retention.keep(settings)
        assert retention.prune() == {"logs": 1, "bundles": 1, "state_versions": 2}
        assert not retention.prune()
        assert not retention.stored_names()
        rows, current = all_rows(), held_version(run.stack).read()
        backup_save(actor=SERVER_SHELL, path=path)

    with database("second-sqlite"):
        restore(path)
        assert_same_but_for_the_restore(rows)
        assert run.log_chunks.get().text == PRUNED_LOG
        assert retention.kept_serials(run.stack) == [9, 10]
        assert held_version(run.stack).read() == current
        with pytest.raises(Pruned):
            retention.version(run.stack, 7).read()


@pytest.fixture
def refused(database, first_keys):
    def check(path, saying):
        tables = connection.introspection.table_names()
        with pytest.raises(PortalError, match=saying):
            restore(path)
        assert connection.introspection.table_names() == tables

    with database("sqlite"):
        yield check


def repacked(path, change):
    with ZipFile(FIRST_RELEASE) as source, ZipFile(path, "w") as target:
        members = {name: source.read(name) for name in source.namelist()}
        change(members)
        for name, content in members.items():
            target.writestr(name, content)
    return path


def test_a_file_that_is_not_whole_is_refused(refused, tmp_path):
    whole, path = FIRST_RELEASE.read_bytes(), tmp_path / "damaged"
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    for content in (b"", b"-- PostgreSQL database dump\n", whole[:-30], whole[100:], flipped):
        path.write_bytes(content)
        refused(path, "damaged")
    refused(repacked(path, lambda members: members.pop("bundles/run-1.bundle")), "damaged")
    emptied = {"tables/audit_event": b""}
    refused(repacked(path, lambda members: members.update(emptied)), "audit_event does not match")


def test_a_bundle_named_outside_the_storage_is_refused(refused, tmp_path):
    name = "../run-1.bundle"

    def rename(members):
        manifest = json.loads(members["manifest.json"])
        manifest["bundles"][name] = manifest["bundles"].pop("run-1.bundle")
        members["manifest.json"] = json.dumps(manifest)
        members[f"bundles/{name}"] = members.pop("bundles/run-1.bundle")

    refused(repacked(tmp_path / "renamed", rename), "not an iacportal backup.*path traversal")


@pytest.mark.parametrize(
    ("newer", "saying"),
    [
        ({"format": 99, "tables": "otherwise"}, "format 99"),
        ({"release": "99.0"}, "release 99.0"),
        ({"migrations": [["runs", "9999_future"]]}, "runs.9999_future"),
    ],
)
def test_a_newer_releases_backup_is_refused_by_name(refused, tmp_path, newer, saying):
    def change(members):
        members["manifest.json"] = json.dumps({**json.loads(members["manifest.json"]), **newer})

    refused(repacked(tmp_path / "newer", change), f"newer iacportal.*{saying}")


def test_other_keys_are_refused(refused, settings):
    settings.SECRET_KEY = "another portal's"
    refused(FIRST_RELEASE, "another secret key")
    settings.ENCRYPTION_KEYS = [keyfile.new_encryption_key()]
    refused(FIRST_RELEASE, "needs the encryption key")


def test_a_target_that_is_in_use_is_refused(refused, settings, tmp_path):
    bundles = Path(storages["bundles"].location)
    bundles.mkdir()
    (bundles / "run-1.bundle").write_text("another portal's")
    refused(FIRST_RELEASE, "holds another run-1.bundle")
    connection.cursor().execute("CREATE TABLE invoices (id integer)")
    refused(FIRST_RELEASE, "has a table invoices")
    settings.WORK_DIR = tmp_path / "work"
    (settings.WORK_DIR / "job-3").mkdir(parents=True)
    refused(FIRST_RELEASE, "job-3 is left from before")
    with FileLock(settings.DATA_DIR / "up.lock"):
        refused(FIRST_RELEASE, "Stop it first")


def test_a_restore_without_keys_makes_none(tmp_path):
    portal = Portal(tmp_path)
    (portal.data_dir / "keys.json").unlink()
    process = portal.spawn("restore", FIRST_RELEASE, output=subprocess.PIPE)
    assert b"Keys are kept apart" in process.communicate()[1]
    assert (process.returncode, list(portal.data_dir.iterdir())) == (1, [])
