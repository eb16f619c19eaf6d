import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection, models

from apps.approvals.services import run_refresh
from apps.audit import signing
from apps.audit.models import Event
from apps.backups import rotation
from apps.core import keys
from apps.core.actor import SERVER_SHELL
from apps.stacks.services.variables import variable_set
from apps.states.versions import held_version
from iacportal import keyfile
from iacportal.cli import main
from tests.support.backups import SECRET, STATE, all_rows, bundles_in, history_make
from tests.support.runs import approved, fail, planning


@pytest.fixture
def history(cast, settings, tmp_path):
    bundles_in(settings, tmp_path / "bundles")
    return history_make(cast)


@pytest.fixture
def key_file(settings, tmp_path, monkeypatch):
    path = tmp_path / "keys.json"
    keyfile.save(path, keyfile.Keys(settings.SECRET_KEY, settings.ENCRYPTION_KEYS))
    monkeypatch.setattr(keys, "_KEY_FILE", path)
    monkeypatch.setattr(keyfile, "location", lambda: path)
    return path


@pytest.fixture(autouse=True)
def _commands_leave_this_process_alone(monkeypatch):
    monkeypatch.setattr("django.setup", lambda: None)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")


def rotate(*args, exits=0):
    result = CliRunner().invoke(main, ["rotate-keys", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result.output


def put_new_key_first(settings):
    settings.ENCRYPTION_KEYS = [keyfile.new_encryption_key(), *settings.ENCRYPTION_KEYS]


def test_after_a_rotation_nothing_needs_the_old_key(history, cast, stack, settings, monkeypatch):
    monkeypatch.setattr(rotation, "BATCH", 1)
    variable_set(actor=SERVER_SHELL, stack=stack, name="region", value="north")
    run, public_key, [old] = approved(cast, stack), signing.public_key_pem(), keys.key_ids()
    changed_at = history.stack.variables.get().updated_at
    session = SessionStore()
    session["new_authenticator"] = keys.wrap(b"just scanned")
    session.save()
    put_new_key_first(settings)

    report = rotate("--check", exits=1)
    assert f"Still needing the key {old}" in report
    assert "stacks.Variable.value: 2" in report
    assert f"Nothing in the database needs the key {old}" in rotate()
    rows = all_rows()
    assert "Values encrypted again: 0." in rotate()
    assert all_rows() == rows

    settings.ENCRYPTION_KEYS = settings.ENCRYPTION_KEYS[:1]
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            tokens = re.findall(r"gAAAAA[\w=-]{90,}", str(cursor.fetchall()))
            assert all(map(keys.key_id_of, tokens)), table
    password = history.stack.variables.get()
    assert (password.value, password.updated_at) == (SECRET, changed_at)
    assert held_version(history.stack).read() == STATE
    assert signing.public_key_pem() == public_key
    assert keys.unwrap(SessionStore(session.session_key)["new_authenticator"]) == b"just scanned"
    run_refresh(run)
    assert stack.runs.get(pk=run.pk).status == "approved"
    assert Event.objects.filter(action="key.rotated").count() == 1


def test_a_value_that_changes_during_a_rotation_keeps_the_change(stack, settings, monkeypatch):
    variable_set(actor=SERVER_SHELL, stack=stack, name="region", value="north")
    put_new_key_first(settings)
    wrap = keys.wrap

    def overtaken(plain):
        if plain == b"north":
            stack.variables.update(value="south")
        return wrap(plain)

    monkeypatch.setattr(keys, "wrap", overtaken)
    assert rotation.keys_rewrap(actor=SERVER_SHELL) == 0
    assert stack.variables.get().value == "south"


def test_values_of_a_missing_key_are_named_and_left_alone(history, settings):
    settings.ENCRYPTION_KEYS = [keyfile.new_encryption_key()]
    rows = all_rows()
    assert "Opened by no listed key:\n  audit.SigningKey.wrapped: 1" in rotate(exits=1)
    assert all_rows() == rows


def test_one_machine_drops_a_key_only_after_older_jobs_and_keeps_a_copy(
    history, cast, stack, key_file, tmp_path
):
    [old], copy = keyfile.load(key_file).encryption_keys, tmp_path / "old-keys.json"
    job = planning(cast, stack)
    job.set(claimed_at=history.created_at.replace(year=2020))
    rotate("--new-key")
    assert f"Run {job.run_id} began before" in rotate("--drop-old", copy, exits=1)
    fail(job)
    assert "exists" in rotate("--drop-old", key_file, exits=1)
    assert "Dropped the key" in rotate("--drop-old", copy)

    [new] = keyfile.load(key_file).encryption_keys
    assert keyfile.load(copy).encryption_keys == [new, old]
    assert {path.stat().st_mode & 0o777 for path in (key_file, copy)} == {0o600}
    assert held_version(history.stack).read() == STATE


def test_a_job_that_began_in_mid_rotation_keeps_the_old_key(
    history, cast, stack, key_file, tmp_path
):
    rotation.key_add(actor=SERVER_SHELL, key_file=key_file)
    job, in_hand = planning(cast, stack), held_version(history.stack)
    assert f"Run {job.run_id} began before" in rotate("--drop-old", tmp_path / "copy", exits=1)
    assert in_hand.read() == STATE


def test_production_is_told_where_its_keys_are():
    assert "IACPORTAL_ENCRYPTION_KEYS" in rotate("--new-key", exits=2)


def test_a_mistyped_key_is_refused_without_being_shown(db, settings):
    settings.ENCRYPTION_KEYS = ["half-a-key", *settings.ENCRYPTION_KEYS]
    report = rotate(exits=1)
    assert "something that is not a key" in report
    assert "half-a-key" not in report


def test_no_new_kind_of_encrypted_column_escapes_rotation(settings):
    """If this fails, see that `is_encrypted` finds what you added. Then add it here."""
    root = Path(settings.ASSETS_DIR)
    encrypts = re.compile(r"\b(?<!textwrap\.)(wrap|new_wrapped_key)\(|Fernet|Cobblestone")
    sources = root.glob("apps/**/*.py")
    assert {
        str(path.relative_to(root)) for path in sources if encrypts.search(path.read_text())
    } == {
        "apps/audit/signing.py",
        "apps/backups/rotation.py",
        "apps/console/shared/carrying.py",  # It stores nothing.
        "apps/console/signon/account.py",
        "apps/core/fields.py",
        "apps/core/keys.py",
        "apps/plans/bundles.py",
        "apps/runs/uploads.py",
        "apps/states/models.py",
    }
    found = rotation.encrypted_fields()
    assert {str(field) for field in found} >= {
        "audit.SigningKey.wrapped",
        "plans.SealedPlan.wrapped_key",
        "repairs.OperationState.wrapped_key",
        "runs.UploadedCode.wrapped_key",
        "states.RescuedState.wrapped_key",
    }
    fields = [field for model in apps.get_models() for field in model._meta.fields]
    assert {field for field in fields if type(field).__module__.startswith("apps.")} <= set(found)
    binary = {field.model for field in fields if isinstance(field, models.BinaryField)}
    in_clear = binary - {field.model for field in found}
    assert {model.__name__ for model in in_clear} == {"Rollup", "ScheduleSample"}
