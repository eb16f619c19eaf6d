"""Databases with something in them, and ways to tell two apart."""

import io
from datetime import timedelta

from django.apps import apps
from django.core.files import File
from django.core.files.storage import storages

from apps.audit import signing
from apps.backups.schema import LEFT_OUT_APPS
from apps.backups.tables import as_stored, is_encrypted
from apps.core import keys
from apps.core.actor import SERVER_SHELL
from apps.credentials.issuer import issuer_start
from apps.plans.models import SealedPlan
from apps.policies.models import Freeze
from apps.receipts.services import receipt_issue
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_set
from tests.support.receipts import applied
from tests.support.states import state_file, store_state

SECRET = "hunter2 «sécret»\r\nwith two lines"
STATE = state_file(serial=7)
BUNDLE = bytes(range(256)) * 8


def history_make(cast):
    """An applied run with its state, bundle and receipt, and a value of most other kinds."""
    repository = repository_save(actor=SERVER_SHELL, name="shop", url="https://example.com/shop")
    stack = stack_create(
        actor=SERVER_SHELL, slug="shop", environment=cast.prod, repository=repository
    )
    variable_set(actor=SERVER_SHELL, stack=stack, name="password", value=SECRET, secret=True)
    issuer_start(actor=SERVER_SHELL)
    signing.public_key()
    run = applied(cast, stack)
    store_state(run, STATE)
    receipt_issue(actor=SERVER_SHELL, run=run)
    name = storages["bundles"].save(f"run-{run.pk}.bundle", File(io.BytesIO(BUNDLE)))
    SealedPlan.objects.filter(run=run).update(bundle_name=name, wrapped_key=keys.new_wrapped_key())
    length = timedelta(days=1, microseconds=1)
    Freeze.objects.create(environment=cast.dev, cron="0 0 29 2 *", time_zone="UTC", length=length)
    return run


def all_rows():
    """Every table, with what is encrypted left so."""
    return {
        model._meta.db_table: list(
            model._base_manager.order_by("pk").values_list(
                *(as_stored(f) if is_encrypted(f) else f.attname for f in model._meta.fields)
            )
        )
        for model in apps.get_models(include_auto_created=True)
        if model._meta.app_label not in LEFT_OUT_APPS
    }


def bundles_in(settings, folder):
    backend = {**settings.STORAGES["bundles"], "OPTIONS": {"location": folder}}
    settings.STORAGES = {**settings.STORAGES, "bundles": backend}
