from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apps.accounts.models import Role
from apps.accounts.services import team_save
from apps.approvals.quorum import quorum_of
from apps.approvals.services import run_approve, run_refresh
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Forbidden, Invalid
from apps.policies.policy import policy_of
from apps.policies.services import exemption_end, options_set, rego_set_save, rule_set
from apps.stacks.services.grants import scoped_grant_create
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.rules import RuleOptions
from tests.support.cast import make_user
from tests.support.policy import exempt
from tests.support.runs import waiting

RULE = "critical-delete"


def finding(address="aws_db_instance.main", rule=RULE):
    return Finding(rule, "review", address, "It is deleted.")


def levels(stack, *findings):
    return [each.level for each in policy_of(stack).adjust(list(findings))]


def approve(user, run):
    options = {"digest": run.digest, "acknowledge": [RULE], "reason": "Backed up"}
    return run_approve(actor=user.actor, run=run, **options)


@pytest.mark.parametrize(
    ("level", "shown"), [("block", ["block"]), ("notice", ["notice"]), ("off", [])]
)
def test_a_level_holds_in_its_own_environment_only(cast, stack, level, shown):
    rule_set(actor=cast.admin.actor, environment=cast.dev, rule=RULE, level=level)
    assert levels(stack, finding()) == ["review"]
    rule_set(actor=cast.admin.actor, environment=cast.prod, rule=RULE, level=level)
    assert levels(stack, finding()) == shown
    assert Event.objects.last().details["level"] == {"before": "review", "after": level}


@pytest.mark.parametrize("rule", ["taint", "drift-overwritten", "policy-error", "backend-unlocked"])
def test_some_findings_can_be_neither_lowered_nor_exempted(cast, stack, rule):
    for level in ("notice", "off"):
        with pytest.raises(Invalid):
            rule_set(actor=SHELL, environment=cast.prod, rule=rule, level=level)
    with pytest.raises(Invalid):
        exempt(stack, rule)


def test_an_exemption_covers_its_rule_and_addresses_until_it_expires(stack):
    exempt(stack, RULE, 'module.cache["a"].*')
    findings = [
        finding('module.cache["a"].aws_ebs_volume.data[0]'),
        finding("module.cachea.aws_ebs_volume.data"),
        finding('module.cache["a"].aws_iam_policy.all', rule="iam-widened"),
    ]
    assert levels(stack, *findings) == ["notice", "review", "review"]
    assert "Planned migration" in policy_of(stack).adjust(findings)[0].message
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        assert levels(stack, *findings) == ["review"] * 3


@pytest.mark.parametrize("days", [-1, 400])
def test_an_exemption_needs_a_near_expiry(stack, days):
    with pytest.raises(Invalid, match="within a year"):
        exempt(stack, RULE, days=days)


def test_a_stacks_own_administrator_cannot_exempt_it(cast, stack):
    scoped_grant_create(actor=SHELL, role=Role.ADMIN, scope=stack, user=cast.outsider)
    with pytest.raises(Forbidden):
        exempt(stack, RULE, actor=cast.outsider.actor)


@pytest.mark.parametrize("change", ["level", "options", "rego", "exemption ends", "it expires"])
def test_a_change_of_policy_makes_a_waiting_plan_stale(cast, stack, change):
    exemption = exempt(stack, RULE)
    run = waiting(cast, stack)
    rule_set(actor=SHELL, environment=cast.dev, rule=RULE, level="block")
    rule_set(actor=SHELL, environment=cast.prod, rule=RULE, level="review")
    assert run_refresh(run).status == "needs_approval"

    if change == "level":
        rule_set(actor=SHELL, environment=cast.prod, rule=RULE, level="block")
    elif change == "options":
        options_set(actor=SHELL, environment=cast.prod, options=RuleOptions(required_tags=("a",)))
    elif change == "rego":
        rego_set_save(actor=SHELL, name="own", files={"a.rego": "x"}, environments=[cast.prod])
    elif change == "exemption ends":
        exemption_end(actor=SHELL, exemption=exemption)
    with time_machine.travel(timezone.now() + timedelta(days=2 if change == "it expires" else 0)):
        run = run_refresh(run)
    assert run.status == "stale"
    assert "policy" in run.error


def test_a_finding_can_demand_one_more_approver(cast, stack):
    rule_set(actor=SHELL, environment=cast.prod, rule=RULE, level="review", extra_approver=True)
    assert quorum_of(waiting(cast, stack)).required == 2
    run = waiting(cast, stack, findings=[finding(), finding("aws_db_instance.other")])

    approve(cast.approver1, run)
    assert approve(cast.approver2, run).status == "needs_approval"
    assert approve(cast.admin, run).status == "approved"


def test_a_finding_can_demand_an_approver_who_is_still_in_a_team(cast, stack):
    member = make_user("database-approver", Role.APPROVER)
    team = team_save(actor=SHELL, name="Databases", members=[member, cast.requester])
    rule_set(actor=SHELL, environment=cast.prod, rule=RULE, level="review", team=team)
    run = waiting(cast, stack, findings=[finding()])

    approve(cast.approver1, run)
    assert "team Databases" in quorum_of(approve(cast.approver2, run)).problem
    run = approve(member, run)
    assert run.status == "approved"
    team.members.remove(member)
    assert run_refresh(run).status == "needs_approval"
