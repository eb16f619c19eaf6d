"""Errors in the real AWS provider's own words."""

import requests

from tests.aws.shop import running_moto
from tests.tf.failures import diagnosed
from tests.tools.jobs import ROOT, Host, requiring, succeeds

APPLY = ["apply", "-json", "-auto-approve"]
MAIN = """
provider "aws" {
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

resource "aws_iam_user" "deploy" {
  for_each = toset(["ci"])
  name     = "deploy-${each.key}"
}

resource "aws_cloudwatch_log_group" "app" {
  name = "/shop/app"
}
"""


def test_taken_names_are_imported_by_the_snippet_and_bad_credentials_are_named(tmp_path):
    with running_moto(tmp_path) as moto:
        host = Host(tmp_path)
        job = host.initialised(requiring("hashicorp/aws") + MAIN, env=moto.client_env)
        succeeds(job.run(APPLY))
        job.workdir.remove(f"{ROOT}/terraform.tfstate")

        taken = diagnosed(job.run(APPLY))
        assert taken.cause == "already_exists"
        job.workdir.write(f"{ROOT}/imports.tf", taken.snippet.encode())
        assert "2 to import, 0 to add" in succeeds(job.run(["plan", "-no-color"]))

        no_keys = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        assert diagnosed(job.run(["plan", "-json"], env=no_keys)).cause == "credentials_missing"

        # From here on moto checks keys, and answers these with a 403 that gives no reason.
        requests.post(f"{moto.url}/moto-api/reset-auth", data="0", timeout=60).raise_for_status()
        assert diagnosed(job.run(["plan", "-json"])).cause == "access_denied"
