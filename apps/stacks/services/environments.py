from collections.abc import Callable, Sequence

from django.db import transaction
from django.forms.models import model_to_dict

from apps.accounts.permissions import require_portal_admin
from apps.audit.services import changes_between, event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid, validate
from apps.stacks.models import Environment
from iacportal.sandbox.egress.allowlist import AllowList, AllowListError
from iacportal.tf.errors import TfError
from iacportal.tf.limits import modules, providers

MOST_PATTERNS = 200
LONGEST_PATTERN = 500


@transaction.atomic
def environment_save(
    *,
    actor: Actor,
    slug: str,
    required_approvals: int = 2,
    plan_lifetime_hours: int = 72,
    is_production: bool = False,
    apply_when_approved: bool | None = None,
    worker_pool: str | None = None,
    allowed_hosts: Sequence[str] | None = None,
    hosts_report_only: bool | None = None,
    allowed_providers: Sequence[str] | None = None,
    allowed_modules: Sequence[str] | None = None,
    refuse_external_in_previews: bool | None = None,
    environment: Environment | None = None,
) -> Environment:
    """It keeps each setting that is left as None."""
    require_portal_admin(actor)
    row = _locked(environment) if environment else Environment()
    before = model_to_dict(row, exclude=["id"]) if environment else {}
    row.slug = slug
    row.required_approvals = required_approvals
    row.plan_lifetime_hours = plan_lifetime_hours
    row.is_production = is_production
    if apply_when_approved is not None:
        row.apply_when_approved = apply_when_approved
    if worker_pool is not None:
        row.worker_pool = worker_pool
    if allowed_hosts is not None:
        row.allowed_hosts = _hosts(allowed_hosts)
    if hosts_report_only is not None:
        row.hosts_report_only = hosts_report_only
    if allowed_providers is not None:
        check = providers.checked_pattern
        row.allowed_providers = _patterns(allowed_providers, check, "allowed_providers")
    if allowed_modules is not None:
        row.allowed_modules = _patterns(allowed_modules, modules.checked_pattern, "allowed_modules")
    if refuse_external_in_previews is not None:
        row.refuse_external_in_previews = refuse_external_in_previews
    return _store(actor, row, before)


@transaction.atomic
def environment_hosts_add(
    *, actor: Actor, environment: Environment, hosts: Sequence[str]
) -> Environment:
    require_portal_admin(actor)
    row = _locked(environment)
    before = model_to_dict(row, exclude=["id"])
    if not row.watches_hosts:
        # The first entry would cut every job off from all other hosts.
        raise Conflict(f"{row} allows every host. Start recording, and then add to its list.")
    row.allowed_hosts = _hosts([*row.allowed_hosts, *hosts])
    return _store(actor, row, before)


@transaction.atomic
def environment_report_only_set(
    *, actor: Actor, environment: Environment, report_only: bool
) -> Environment:
    require_portal_admin(actor)
    row = _locked(environment)
    before = model_to_dict(row, exclude=["id"])
    row.hosts_report_only = report_only
    return _store(actor, row, before)


def _locked(environment: Environment) -> Environment:
    return Environment.objects.select_for_update(no_key=True).get(pk=environment.pk)


def _store(actor: Actor, row: Environment, before: dict[str, object]) -> Environment:
    validate(row)
    row.save()
    if changes := changes_between(before, model_to_dict(row, exclude=["id"])):
        action = "environment.changed" if before else "environment.created"
        event_record(actor=actor, action=action, subject=row.slug, details=changes)
    return row


def _hosts(entries: Sequence[str]) -> list[str]:
    try:
        return AllowList.parse(entries).lines()
    except AllowListError as error:
        raise Invalid(str(error), field="allowed_hosts") from None


def _patterns(entries: Sequence[str], check: Callable[[str], str], field: str) -> list[str]:
    words = " ".join(entries).replace("\ufeff", "").replace(",", " ").split()
    if any(len(word) > LONGEST_PATTERN for word in words):
        raise Invalid(f"An entry is longer than {LONGEST_PATTERN} characters.", field=field)
    try:
        patterns = list(dict.fromkeys(map(check, words)))
    except TfError as error:
        raise Invalid(str(error), field=field) from None
    if len(patterns) > MOST_PATTERNS:
        raise Invalid(f"Give at most {MOST_PATTERNS} entries. Join some with a *.", field=field)
    return patterns
