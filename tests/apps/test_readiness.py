from datetime import timedelta

import pytest
from django.utils import timezone

from apps.doctor.models import Health
from apps.drift.models import CheckSchedule, Watch
from apps.drills.models import Drill
from apps.fleet.readiness.controls import GUARDING_RULES
from apps.fleet.readiness.reports import stack_readiness
from apps.policies.models import Exemption, RuleSetting
from apps.runs.models import Job
from apps.states.models import StateVersion
from iacportal.tf.policy.rules import RULES
from tests.support.fleet import OWN_BUCKET, ended_run, examine, held, module, provider, stock

AWS = provider("hashicorp/aws", "5.9.0")


def judged(stack, item):
    return stack_readiness(stack).judgements[item]


def verdicts(stack, *items):
    return " ".join(judged(stack, item).verdict for item in items)


def ago(days):
    return timezone.now() - timedelta(days=days)


def snapshot(stack, serial, run=None):
    return StateVersion.objects.create(
        stack=stack, is_snapshot=True, serial=serial, size=0, sealed=b"", run=run
    )


def start_apply(run):
    Job.objects.create(run=run, stack=run.stack, state="succeeded", apply_started_at=ago(1))
    return run


@pytest.mark.parametrize(
    ("trouble", "said"), [("none", "not examined"), ("old", "7 days old"), ("blind", "not read")]
)
def test_what_the_doctor_has_not_seen_lately_is_no_pass(stack, trouble, said):
    if trouble == "old":
        examine(stack, providers=[AWS], required=["~> 1.11.0"])
        Health.objects.update(checked_at=ago(7.1))
    elif trouble == "blind":
        examine(stack, files=[], backend_in_portal=None)

    results = stack_readiness(stack).judgements
    known = {item for item, each in results.items() if each.verdict != "unknown"}
    assert known == {"policy", "human-review", "drift-checks"}
    assert said in results["remote-state"].evidence
    assert all(each.fix for each in results.values() if each.verdict != "pass")


@pytest.mark.parametrize(
    ("health", "expected"),
    [
        ({}, "pass pass pass pass"),
        ({**OWN_BUCKET, "backend_locks": True, "backend_encrypts": True}, "pass pass pass unknown"),
        ({**OWN_BUCKET, "backend_locks": False}, "pass fail unknown unknown"),
        (
            {**OWN_BUCKET, "backend": "local", "backend_encrypts": False},
            "fail unknown fail unknown",
        ),
    ],
)
def test_the_backend_decides_the_state_items(stack, health, expected):
    examine(stack, **health)
    items = ("remote-state", "locked-state", "encrypted-state", "versioned-state")
    assert verdicts(stack, *items) == expected


def test_pinning_is_judged_on_all_the_code(stack):
    items = ("pinned-engine", "pinned-providers", "pinned-modules")
    examine(stack, required=["~> 1.11.0"], providers=[AWS], modules=[module("a/b/aws", "1.2.0")])
    assert verdicts(stack, *items) == "pass pass pass"
    examine(stack, providers=[provider("hashicorp/aws")], modules=[module("a/b/aws", ">= 1")])
    assert verdicts(stack, *items) == "fail fail fail"
    examine(stack, providers=[AWS], modules=[module("a/b/aws", "1.2.0", is_read=False)])
    assert verdicts(stack, *items) == "fail unknown unknown"
    examine(stack)
    stack.engine_version = "1.11.5"
    stack.save()
    assert verdicts(stack, *items) == "pass not_applicable not_applicable"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ([], "unknown"),
        (["env AWS_ROLE_ARN both"], "pass"),
        (["env AWS_ROLE_ARN plan"], "unknown"),
        (["terraform aws_role_arn both"], "unknown"),
        (["file AWS_WEB_IDENTITY_TOKEN_FILE both", "terraform secret_key both"], "pass"),
        (["env AWS_ROLE_ARN both", "env AWS_SECRET_ACCESS_KEY apply"], "fail"),
        (["env AWS_ROLE_ARN both", "backend secret_key both"], "fail"),
        (["env AWS_SECRET_ACCESS_KEY both", "env AWS_SESSION_TOKEN both"], "pass"),
        (["env AWS_SECRET_ACCESS_KEY both", "env AWS_SESSION_TOKEN plan"], "fail"),
        (["env ARM_USE_OIDC both true"], "pass"),
        (["env ARM_USE_OIDC both false"], "unknown"),
        (['file GOOGLE_CREDENTIALS both {"private_key":"made-up"}'], "fail"),
        (['file GOOGLE_CREDENTIALS both {"type":"external_account"}'], "pass"),
        (["env GOOGLE_APPLICATION_CREDENTIALS both /made-up.json"], "unknown"),
    ],
)
def test_variables_are_the_evidence_on_credentials(stack, variables, expected):
    examine(stack, providers=[AWS])
    for each in variables:
        kind, name, phase, value, *_ = f"{each} made-up".split()
        stack.variables.create(kind=kind, name=name, phase=phase, value=value)

    result = judged(stack, "short-lived-credentials")
    assert result.verdict == expected
    assert "made-up" not in str(result)


def test_policy_fails_while_a_guarding_rule_is_silenced(stack):
    assert {RULES[rule].default for rule in GUARDING_RULES} == {"review"}
    RuleSetting.objects.create(environment=stack.environment, rule="format", level="off")
    exempt = {"stack": stack, "rule": "made-public"}
    Exemption.objects.create(**exempt, address_pattern="aws_s3_bucket.site", expires_at=ago(-1))
    Exemption.objects.create(**exempt, address_pattern="*", expires_at=ago(1))
    assert verdicts(stack, "policy") == "pass"
    Exemption.objects.update(expires_at=ago(-1))
    assert "exempt from `made-public`" in judged(stack, "policy").evidence
    Exemption.objects.all().delete()
    RuleSetting.objects.update(rule="critical-delete")
    assert "`critical-delete` is off in prod" in judged(stack, "policy").evidence


def test_review_fails_on_one_approval_in_production_or_an_open_emergency(cast, stack):
    assert verdicts(stack, "human-review") == "pass"
    cast.prod.required_approvals = 1
    cast.prod.save()
    assert verdicts(stack, "human-review") == "fail"
    stack.environment = cast.dev
    stack.save()
    assert verdicts(stack, "human-review") == "pass"
    run = start_apply(ended_run(stack, "plan", is_emergency=True))
    assert f"awaits its review: run {run.pk}" in judged(stack, "human-review").evidence


def test_state_written_outside_counts_for_ninety_days(stack):
    item = "approved-plans-only"
    examine(stack, **OWN_BUCKET, checks={"state.continuity": "skipped"})
    assert verdicts(stack, item) == "unknown"
    examine(stack, **OWN_BUCKET, checks={"state.continuity": "warn"})
    assert verdicts(stack, item) == "fail"
    examine(stack, **OWN_BUCKET)
    snapshot(stack, 4)
    snapshot(stack, 5, start_apply(ended_run(stack, "plan")))
    assert verdicts(stack, item) == "pass"
    snapshot(stack, 9, ended_run(stack, "plan"))
    assert "once in the last 90 days. The portal found serial 9" in judged(stack, item).evidence
    StateVersion.objects.filter(serial=9).update(created_at=ago(91))
    assert verdicts(stack, item) == "pass"


def test_data_stores_pass_only_where_the_doctor_looked(stack):
    item = "protected-data-stores"
    examine(stack, **OWN_BUCKET, modules=[module("a/rds/aws", "1.0.0", name="db")])
    assert verdicts(stack, item) == "unknown"
    stock(stack, held("aws_vpc.main"), held("data.aws_s3_bucket.logs"))
    assert verdicts(stack, item) == "not_applicable"
    stock(stack, held("aws_s3_bucket.logs"), held("module.db2.aws_db_instance.this"))
    assert verdicts(stack, item) == "pass"
    stock(stack, held("aws_s3_bucket.logs"), held('module.db["a"].aws_db_instance.this'))
    assert verdicts(stack, item) == "unknown"
    examine(stack, checks={"hygiene.prevent-destroy": "warn"})
    assert verdicts(stack, item) == "fail"


@pytest.mark.parametrize(
    ("checked", "due", "expected"),
    [(None, -1, "unknown"), (6, -1, "pass"), (2, 1, "fail"), (9, -1, "fail"), (1, -29, "fail")],
)
def test_drift_checks_must_be_scheduled_and_weekly(stack, checked, due, expected):
    watch = {"checked_at": checked and ago(checked), "due_at": ago(due), "overdue_at": ago(due)}
    Watch.objects.create(stack=stack, **watch)
    assert verdicts(stack, "drift-checks") == "fail"
    CheckSchedule.objects.create(environment=stack.environment, cron="0 6 * * 1")
    assert verdicts(stack, "drift-checks") == expected
    CheckSchedule.objects.create(stack=stack)
    assert verdicts(stack, "drift-checks") == "fail"


@pytest.mark.parametrize(
    ("result", "days", "expected"),
    [("matches", 89, "pass"), ("matches", 91, "fail"), ("differs", 1, "fail"), ("", 1, "fail")],
)
def test_the_last_drill_must_be_good_and_recent(stack, result, days, expected):
    version = snapshot(stack, 1)
    assert verdicts(stack, "recovery-drill") == "fail"
    run = ended_run(stack, "drill", ended_at=ago(days), status="finished" if result else "failed")
    Drill.objects.create(run=run, stack=stack, version=version, result=result)
    assert verdicts(stack, "recovery-drill") == expected
