import io

import pytest
from cryptography.fernet import Fernet
from django.db import connection

from apps.core import keys
from apps.core.actor import SERVER_SHELL
from apps.stacks.services.variables import variable_set

PLAIN = b"a state file " * 5000


@pytest.fixture
def key():
    return {"wrapped_key": keys.new_wrapped_key(), "context": "state of stack 1"}


@pytest.mark.parametrize("plain", [b"", PLAIN * 40], ids=["empty", "several chunks"])
def test_a_file_comes_back_exactly(key, plain):
    sealed, opened = io.BytesIO(), io.BytesIO()
    keys.encrypt_file(io.BytesIO(plain), sealed, **key)
    sealed.seek(0)
    keys.decrypt_file(sealed, opened, **key)
    assert opened.getvalue() == plain


@pytest.mark.parametrize(
    "damage",
    [
        lambda sealed: b"",
        lambda sealed: sealed[:10],
        lambda sealed: sealed[:-1],
        lambda sealed: sealed + b"x",
        lambda sealed: sealed[:100] + bytes([sealed[100] ^ 1]) + sealed[101:],
    ],
    ids=["emptied", "cut in its header", "cut at its end", "extended", "one bit changed"],
)
def test_damaged_data_does_not_decrypt(key, damage):
    damaged = damage(keys.encrypt(PLAIN, **key))
    with pytest.raises(keys.Undecryptable):
        keys.decrypt(damaged, **key)
    with pytest.raises(keys.Undecryptable):
        keys.decrypt_file(io.BytesIO(damaged), io.BytesIO(), **key)


def test_one_objects_bytes_cannot_pass_as_anothers(key):
    with pytest.raises(keys.Undecryptable):
        keys.decrypt(keys.encrypt(PLAIN, **key), **{**key, "context": "state of stack 2"})


def test_an_old_key_reads_its_data_for_as_long_as_it_is_listed(key, settings):
    sealed, new = keys.encrypt(PLAIN, **key), Fernet.generate_key().decode()
    settings.ENCRYPTION_KEYS = [new, *settings.ENCRYPTION_KEYS]
    assert keys.decrypt(sealed, **key) == PLAIN
    settings.ENCRYPTION_KEYS = [new]
    with pytest.raises(keys.Undecryptable, match="IACPORTAL_ENCRYPTION_KEYS"):
        keys.decrypt(sealed, **key)


def test_a_fingerprint_depends_on_the_portals_key_and_not_on_order(settings):
    before = keys.fingerprint({"a": 1, "b": 2})
    assert keys.fingerprint({"b": 2, "a": 1}) == before
    settings.SECRET_KEY = "another portal's key"
    assert keys.fingerprint({"a": 1, "b": 2}) != before


def test_a_secret_variable_is_not_in_the_database_in_clear(stack):
    variable_set(actor=SERVER_SHELL, stack=stack, name="db", value="hunter2-hunter2", secret=True)
    assert stack.variables.get().value == "hunter2-hunter2"
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            assert "hunter2" not in str(cursor.fetchall())
