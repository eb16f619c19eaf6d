"""Drift made through moto's API, beside the noise of the real AWS provider."""

from datetime import timedelta

import boto3
from botocore.config import Config
from django.utils import timezone

from apps.drift.selectors import result_of
from apps.drift.services import incident_ignore, incident_keep, incident_refresh
from apps.stacks.models import Stack
from tests.aws.shop import add_stack_on, running_moto
from tests.e2e.test_drift import check
from tests.support.portal_in_process import PortalInProcess
from tests.tools.jobs import requiring

MAIN = """
provider "aws" {
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

resource "aws_cloudwatch_log_group" "app" {
  name              = "/shop/app"
  retention_in_days = 7
  %s
}

resource "aws_cloudwatch_log_group" "untouched" {
  name = "/shop/untouched"
}
"""
PARAMETER = """
resource "aws_ssm_parameter" "workers" {
  name           = "workers"
  type           = "String"
  insecure_value = "%s"
}
"""


def client_of(moto, service):
    return boto3.client(
        service,
        aws_access_key_id=moto.client_env["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=moto.client_env["AWS_SECRET_ACCESS_KEY"],
        region_name="us-east-1",
        endpoint_url=moto.url,
        config=Config(proxies={}, defaults_mode="standard"),
    )


def test_a_rule_quiets_one_attribute_and_the_advice_ends_the_drift(
    running_portal, repo, slug, tmp_path
):
    with running_moto(tmp_path) as moto, running_portal("postgres") as portal:
        repo.commit({"versions.tf": requiring("hashicorp/aws"), "main.tf": MAIN % ""})
        portal.ship(add_stack_on(moto, portal, slug, repo))
        stack, logs = Stack.objects.get(slug=slug), client_of(moto, "logs")

        logs.tag_log_group(logGroupName="/shop/app", tags={"Cost centre": "42"})
        result = result_of(check(portal, stack))
        assert (result.drifted, result.informational, result.unapplied) == (1, 0, 0)
        incident = stack.incidents.get()
        assert [each.path for each in incident.evidence.attributes] == ['tags["Cost centre"]']
        assert '"Cost centre" = "42"' in incident.evidence.keep_hcl
        rule = incident_ignore(
            actor=portal.cast.requester.actor,
            incident=incident,
            note="Finance tags these.",
            path='tags["Cost centre"]',
            expires_at=timezone.now() + timedelta(days=30),
        )
        assert "Cost centre" in str(portal.changes_of(portal.plan(slug)))

        logs.put_retention_policy(logGroupName="/shop/app", retentionInDays=30)
        check(portal, stack)
        assert "retention_in_days = 30" in stack.incidents.get(closed_at=None).evidence.keep_hcl

        repo.commit({"main.tf": (MAIN % rule.hcl).replace("= 7", "= 30")})
        assert result_of(check(portal, stack)).outcome == "informational"
        assert not stack.incidents.filter(closed_at=None).exists()


def test_an_edit_that_the_state_has_taken_in_is_drift_until_the_code_has_it(
    repo, tmp_path, django_db_blocker
):
    in_process = PortalInProcess.migrated(tmp_path / "portal").running(django_db_blocker)
    with running_moto(tmp_path) as moto, in_process as portal:
        code = {"versions.tf": requiring("hashicorp/aws"), "main.tf": MAIN % ""}
        repo.commit(code | {"workers.tf": PARAMETER % 2})
        portal.ship(add_stack_on(moto, portal, "shop", repo))
        stack, actor = Stack.objects.get(), portal.cast.requester.actor
        client_of(moto, "logs").put_retention_policy(logGroupName="/shop/app", retentionInDays=30)
        client_of(moto, "ssm").put_parameter(Name="workers", Value="8", Overwrite=True)
        assert result_of(check(portal, stack)).unapplied == 0

        kept = stack.incidents.get(address="aws_ssm_parameter.workers")
        assert kept.evidence.keep_hcl.splitlines()[2:] == ['  insecure_value = "8"', "}"]
        incident_keep(actor=actor, incident=kept, note="It needs that many.")
        run = portal.expect(
            {"id": incident_refresh(actor=actor, incident=kept).pk}, "needs_approval"
        )
        assert [each["address"] for each in portal.changes_of(run)["drift"]] == [kept.address]
        portal.apply(portal.approve(run))

        findings = portal.plan("shop")["findings"]
        warned = {each["address"] for each in findings if each["rule"] == "drift-overwritten"}
        assert warned == {kept.address, "aws_cloudwatch_log_group.app"}
        repo.commit({"workers.tf": PARAMETER % 8})
        check(portal, stack)
        assert stack.incidents.get(closed_at=None).address == "aws_cloudwatch_log_group.app"
