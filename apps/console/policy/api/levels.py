"""Each environment's rule levels and options, and the policy that holds for one stack."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from django.db import transaction
from ninja import Field, Schema

from apps.console.policy.api.rego_sets import RegoDemandsOut
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch, Trimmed
from apps.console.shared.api.lookups import administered, locked, team_named
from apps.console.shared.api.schemas import Router
from apps.core.errors import NotFound
from apps.policies import services
from apps.policies.models import Level, RuleSetting
from apps.policies.policy import options_of
from apps.stacks.models import Environment
from iacportal.tf.policy.rules import RULES, Rule, RuleOptions

router = Router()

_Entries = Annotated[
    list[Trimmed],
    Field(
        description=f"Up to {services.MAX_OPTION_ENTRIES:,} entries, of 1 to "
        f"{services.MAX_OPTION_ENTRY_LENGTH} characters each"
    ),
]


@dataclass(frozen=True)
class _RuleAsSet:
    rule: Rule
    setting: RuleSetting

    @property
    def default_level(self) -> Level:
        return services.default_level(self.rule)

    @property
    def levels(self) -> list[Level]:
        return services.levels_allowed(self.rule)


class RuleOptionsPatch(Patch):
    deletion_threshold: int = 0
    required_tags: _Entries = []
    allowed_regions: _Entries = []
    allowed_instance_sizes: _Entries = []
    require_deletion_protection: bool = False


class RulePatch(Patch):
    level: Level = Level.REVIEW
    extra_approver: bool = Field(False, description="Only at the `review` level")
    team: str | None = Field(None, description="One approver must be in it. Only at `review`")


class RuleOptionsOut(Schema):
    deletion_threshold: int
    required_tags: list[str]
    allowed_regions: list[str]
    allowed_instance_sizes: list[str]
    require_deletion_protection: bool


class RuleOut(Schema):
    id: str = Field(alias="rule.id")
    title: str = Field(alias="rule.title")
    level: Level = Field(alias="setting.level")
    extra_approver: bool = Field(alias="setting.extra_approver")
    team: str | None = Field(None, alias="setting.team.name")
    default_level: Level
    levels: list[Level] = Field(description="Those that it can be set to")


class PolicyOut(Schema):
    environment: str
    options: RuleOptionsOut
    rules: list[RuleOut]
    rego_sets: list[RegoDemandsOut]


@router.get("/stacks/{slug}/policy", response=PolicyOut)
def get_stack_policy(request: ApiRequest, slug: str) -> dict[str, object]:
    return _policy(request.auth.stack(slug).environment)


@router.get("/environments/{environment_name}/policy", response=PolicyOut)
def get_policy(request: ApiRequest, environment_name: str) -> dict[str, object]:
    return _policy(administered(request, Environment.objects.all(), slug=environment_name))


@router.patch("/environments/{environment_name}/policy/options", response=RuleOptionsOut)
@transaction.atomic
def change_rule_options(
    request: ApiRequest, environment_name: str, body: RuleOptionsPatch
) -> RuleOptions:
    environment = administered(request, locked(Environment), slug=environment_name)
    options = msgspec.convert(body.over(options_of(environment)), RuleOptions)
    services.options_set(actor=request.auth.actor, environment=environment, options=options)
    return options


@router.patch("/environments/{environment_name}/policy/rules/{rule_name}", response=RuleOut)
@transaction.atomic
def change_rule(
    request: ApiRequest, environment_name: str, rule_name: str, body: RulePatch
) -> _RuleAsSet:
    environment = administered(request, locked(Environment), slug=environment_name)
    if rule_name not in RULES:
        raise NotFound(f"There is no rule named {rule_name}.")
    values = body.over(services.rule_settings_of(environment)[rule_name])
    if "team" in body.given():
        values["team"] = team_named(body.team, field="team")
    services.rule_set(actor=request.auth.actor, environment=environment, rule=rule_name, **values)
    return _RuleAsSet(RULES[rule_name], services.rule_settings_of(environment)[rule_name])


def _policy(environment: Environment) -> dict[str, object]:
    settings = services.rule_settings_of(environment)
    return {
        "environment": environment.slug,
        "options": options_of(environment),
        "rules": [_RuleAsSet(rule, settings[rule.id]) for rule in RULES.values()],
        "rego_sets": environment.rego_sets.select_related("team"),
    }
