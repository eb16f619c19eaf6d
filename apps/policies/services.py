from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Role, Team
from apps.accounts.permissions import require_portal_admin
from apps.audit.services import changes_between, event_record
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Invalid, validate
from apps.policies.models import Demands, EnvironmentOptions, Exemption, Level, RegoSet, RuleSetting
from apps.policies.policy import options_of
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stack_lock_as, stack_record
from iacportal.tf.errors import TfError
from iacportal.tf.policy import rego
from iacportal.tf.policy.rules import RULES, Rule, RuleOptions

MAX_EXEMPTION = timedelta(days=366)
MAX_OPTION_ENTRIES = 1000
MAX_OPTION_ENTRY_LENGTH = 200


def default_level(rule: Rule) -> Level:
    """A rule that is off until configured finds nothing before then, and needs review after."""
    return Level.REVIEW if rule.default == "off" else Level(rule.default)


def levels_allowed(rule: Rule) -> list[Level]:
    return [Level.BLOCK, Level.REVIEW] if rule.at_least_review else list(Level)


def rule_settings_of(environment: Environment) -> dict[str, RuleSetting]:
    """Of every built-in rule. One that is at its default has no row, and gets an unsaved one."""
    stored = {each.rule: each for each in environment.rule_settings.select_related("team")}
    return {
        rule.id: stored.get(rule.id) or RuleSetting(rule=rule.id, level=default_level(rule))
        for rule in RULES.values()
    }


def exemptible_rules(stack: Stack) -> dict[str, str]:
    """ID → title."""
    titles = {rule.id: rule.title for rule in RULES.values() if not rule.at_least_review}
    sets = stack.environment.rego_sets.all()
    return titles | {rego.rule_id(each.name): f"Rego set {each.name}" for each in sets}


@transaction.atomic
def rule_set(
    *,
    actor: Actor,
    environment: Environment,
    rule: str,
    level: str,
    extra_approver: bool = False,
    team: Team | None = None,
) -> None:
    _lock_policy(actor, environment)
    if rule not in RULES:
        raise Invalid(f"There is no rule named {rule}.", field="rule")
    known = RULES[rule]
    if level not in (allowed := levels_allowed(known)):
        raise Invalid(f"“{known.title}” can be: {', '.join(allowed)}.", field="level")
    default = RuleSetting(environment=environment, rule=rule, level=default_level(known))
    stored = environment.rule_settings.filter(rule=rule)
    new = RuleSetting(
        environment=environment, rule=rule, level=level, extra_approver=extra_approver, team=team
    )
    _check_demands(new, level, known.title)
    if changes := changes_between(_setting(stored.first() or default), _setting(new)):
        stored.delete()
        if _setting(new) != _setting(default):
            new.save()
        details = {"rule": rule, **changes}
        event_record(
            actor=actor, action="policy.changed", subject=environment.slug, details=details
        )


@transaction.atomic
def options_set(*, actor: Actor, environment: Environment, options: RuleOptions) -> None:
    _lock_policy(actor, environment)
    if options.deletion_threshold < 0:
        raise Invalid("The threshold cannot be negative.", field="deletion_threshold")
    before, after = (msgspec.to_builtins(each) for each in (options_of(environment), options))
    for name, value in after.items():
        if isinstance(value, list | tuple):
            _check_entries(value, field=name)
    if changes := changes_between(before, after):
        EnvironmentOptions.objects.update_or_create(
            environment=environment, defaults={"values": after}
        )
        event_record(
            actor=actor, action="policy.changed", subject=environment.slug, details=changes
        )


@transaction.atomic
def rego_set_save(
    *,
    actor: Actor,
    name: str,
    files: Mapping[str, str],
    environments: Iterable[Environment],
    deny_level: str = Level.BLOCK,
    extra_approver: bool = False,
    team: Team | None = None,
    rego_set: RegoSet | None = None,
) -> RegoSet:
    """The web process runs no policy, so a mistake in one shows when it blocks a plan."""
    require_portal_admin(actor)
    row = RegoSet.objects.select_for_update().get(pk=rego_set.pk) if rego_set else RegoSet()
    old_name = row.name
    before = _rego_set(row) if rego_set else {}
    try:
        rego.check_policy_files(files)
    except TfError as error:
        raise Invalid(str(error), field="files") from None
    row.name, row.files, row.deny_level = name, dict(files), deny_level
    row.extra_approver, row.team = extra_approver, team
    _check_demands(row, deny_level, name)
    validate(row)
    row.save()
    row.environments.set(environments)
    if name != old_name:
        leftovers = _in_force_for(name)
        Exemption.objects.filter(rule=rego.rule_id(old_name)).update(rule=rego.rule_id(name))
        _end(actor, leftovers)
    if changes := changes_between(before, _rego_set(row)):
        action = "rego_set.changed" if rego_set else "rego_set.created"
        event_record(actor=actor, action=action, subject=name, details=changes)
    return row


@transaction.atomic
def rego_set_delete(*, actor: Actor, rego_set: RegoSet) -> None:
    require_portal_admin(actor)
    details = _rego_set(rego_set)
    rego_set.delete()
    _end(actor, _in_force_for(rego_set.name))
    event_record(actor=actor, action="rego_set.deleted", subject=rego_set.name, details=details)


@transaction.atomic
def exemption_grant(
    *,
    actor: Actor,
    stack: Stack,
    rule: str,
    address_pattern: str,
    reason: str,
    expires_at: datetime,
) -> Exemption:
    stack = _lock_for_exemptions(actor, stack)
    # Otherwise a set could be renamed between this check and the save.
    list(stack.environment.rego_sets.select_for_update(of=["self"], no_key=True).values_list("pk"))
    if rule not in exemptible_rules(stack):
        raise Invalid(f"{rule} is not a rule that a stack can be exempted from.", field="rule")
    if not timedelta(0) < expires_at - timezone.now() <= MAX_EXEMPTION:
        raise Invalid("An exemption ends in the future, within a year.", field="expires_at")
    exemption = Exemption(
        stack=stack,
        rule=rule,
        address_pattern=address_pattern.strip(),
        reason=reason.strip(),
        expires_at=expires_at,
        granted_by=actor.name,
    )
    validate(exemption)
    exemption.save()
    stack_record(
        actor=actor, action="exemption.granted", stack=stack, details=_exemption(exemption)
    )
    return exemption


@transaction.atomic
def exemption_end(*, actor: Actor, exemption: Exemption) -> None:
    _lock_for_exemptions(actor, exemption.stack)
    if exemption.is_active:
        _end(actor, [exemption])


def _end(actor: Actor, exemptions: Sequence[Exemption]) -> None:
    now = timezone.now()
    # Every row before the first audit event, whose lock must come last.
    Exemption.objects.filter(pk__in=[each.pk for each in exemptions]).update(expires_at=now)
    for exemption in exemptions:
        before = _exemption(exemption)
        exemption.expires_at = now
        details = {**before, **changes_between(before, _exemption(exemption))}
        stack_record(actor=actor, action="exemption.ended", stack=exemption.stack, details=details)


def _in_force_for(name: str) -> list[Exemption]:
    """They end with their Rego set, so that another set of that name does not inherit them."""
    exemptions = Exemption.objects.filter(rule=rego.rule_id(name), expires_at__gt=timezone.now())
    return list(exemptions.select_related("stack"))


def _lock_policy(actor: Actor, environment: Environment) -> None:
    require_portal_admin(actor)
    Environment.objects.select_for_update(no_key=True).get(pk=environment.pk)


def _lock_for_exemptions(actor: Actor, stack: Stack) -> Stack:
    """A stack's own administrator cannot lift its environment's rules."""
    stack = stack_lock_as(actor=actor, role=Role.VIEWER, stack=stack)
    Access(actor).require(Role.ADMIN, stack.environment)
    return stack


def _check_entries(entries: Sequence[str], *, field: str) -> None:
    if len(entries) > MAX_OPTION_ENTRIES:
        raise Invalid(f"Give at most {MAX_OPTION_ENTRIES} entries.", field=field)
    if any(len(each) > MAX_OPTION_ENTRY_LENGTH for each in entries):
        raise Invalid(f"An entry has at most {MAX_OPTION_ENTRY_LENGTH} characters.", field=field)
    if not all(each and each.isprintable() for each in entries):
        raise Invalid("Each entry is plain text on one line.", field=field)


def _check_demands(row: Demands, level: str, title: str) -> None:
    if level != Level.REVIEW and (row.extra_approver or row.team):
        raise Invalid(f"“{title}” can ask for more approvers only at the review level.")


def _demands(row: Demands) -> dict[str, object]:
    return {"extra_approver": row.extra_approver, "team": row.team.name if row.team else None}


def _setting(row: RuleSetting) -> dict[str, object]:
    return {"level": row.level, **_demands(row)}


def _rego_set(row: RegoSet) -> dict[str, object]:
    return {
        "name": row.name,
        "files": {name: keys.sha256(text) for name, text in row.files.items()},
        "deny_level": row.deny_level,
        "environments": [environment.slug for environment in row.environments.all()],
        **_demands(row),
    }


def _exemption(row: Exemption) -> dict[str, object]:
    names = ("rule", "address_pattern", "reason", "expires_at")
    return {name: getattr(row, name) for name in names}
