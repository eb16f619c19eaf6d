"""The policy that holds for one stack at one moment."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import cast

import msgspec
from django.utils import timezone

from apps.policies.models import (
    Demands,
    EnvironmentOptions,
    Exemption,
    Level,
    RegoSet,
    RuleSetting,
)
from apps.stacks.models import Environment, Stack
from iacportal.tf.policy import findings as tf_findings
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.rego import rule_id
from iacportal.tf.policy.rules import RuleOptions


@dataclass(frozen=True)
class Policy:
    settings: dict[str, RuleSetting]
    options: RuleOptions
    rego_sets: list[RegoSet]
    exemptions: list[Exemption]

    def for_stack(self, stack: Stack) -> "Policy":
        """Its environment's policy, with its own exemptions."""
        now = timezone.now()
        return replace(self, exemptions=[e for e in stack.exemptions.all() if e.expires_at > now])

    def adjust(self, findings: list[Finding]) -> list[Finding]:
        return [kept for finding in findings if (kept := self._adjusted(finding))]

    def is_off(self, rule: str) -> bool:
        return rule in self.settings and self.settings[rule].level == Level.OFF

    def demands(self, review_rules: Collection[str]) -> list[Demands]:
        by_rule: dict[str, Demands] = {rule_id(each.name): each for each in self.rego_sets}
        by_rule.update(self.settings)
        return [by_rule[rule] for rule in review_rules if rule in by_rule]

    def described(self) -> object:
        """Everything that can change a verdict. An exemption that expires drops out of it."""
        return [
            {rule: [s.level, s.extra_approver, s.team_id] for rule, s in self.settings.items()},
            msgspec.to_builtins(self.options),
            [[s.name, s.files, s.deny_level, s.extra_approver, s.team_id] for s in self.rego_sets],
            [exemption.pk for exemption in self.exemptions],
        ]

    def _adjusted(self, finding: Finding) -> Finding | None:
        setting = self.settings.get(finding.rule)
        level = setting.level if setting else finding.level
        if level == Level.OFF:
            return None
        if level != Level.NOTICE and (exemption := self._exemption_for(finding)):
            until = timezone.localdate(exemption.expires_at).isoformat()
            note = f"Exempted from {level} by {exemption.granted_by} until {until}"
            message = f"{finding.message} {note}: {exemption.reason}"
            return msgspec.structs.replace(finding, level="notice", message=message)
        return msgspec.structs.replace(finding, level=cast(tf_findings.Level, level))

    def _exemption_for(self, finding: Finding) -> Exemption | None:
        for exemption in self.exemptions:
            # Only `*` is special: brackets are part of an address.
            pattern = re.sub(r"[\[?]", r"[\g<0>]", exemption.address_pattern)
            if exemption.rule == finding.rule and fnmatchcase(finding.address, pattern):
                return exemption
        return None


def options_of(environment: Environment) -> RuleOptions:
    row = EnvironmentOptions.objects.filter(environment=environment).first()
    return msgspec.convert(row.values, RuleOptions) if row else RuleOptions()


def policy_of(stack: Stack) -> Policy:
    return environment_policy(stack.environment).for_stack(stack)


def environment_policy(environment: Environment) -> Policy:
    return Policy(
        settings={each.rule: each for each in environment.rule_settings.all()},
        options=options_of(environment),
        rego_sets=list(environment.rego_sets.all()),
        exemptions=[],
    )
