"""The script that the API's page gives to CI jobs, taken from the page itself."""

import os
import re
import subprocess
from pathlib import Path

from apps.accounts.models import Role
from apps.accounts.tokens import token_issue
from apps.core.actor import SERVER_SHELL
from apps.stacks.models import Stack
from tests.support.api_calls import scope_of
from tests.support.cast import make_user

PAGE = Path(__file__).parents[2] / "docs" / "scripting" / "api.md"


def test_a_ci_job_plans_and_waits_for_the_result(portal, repo, slug, tmp_path):
    script = tmp_path / "plan.sh"
    script.write_text(re.search(r"```sh\n(#!/bin/sh\n.*?)```", PAGE.read_text(), re.DOTALL)[1])
    repo.commit({"main.tf": 'resource "terraform_data" "one" {}'})
    stack = Stack.objects.get(slug=portal.add_stack(slug, repo))
    robot = make_user(f"ci-{slug}", Role.OPERATOR, is_service=True)
    scope = scope_of(roles=["operator"], stacks=[stack])
    _, token = token_issue(actor=SERVER_SHELL, user=robot, name="ci", scope=scope, days=1)

    def job(*arguments):
        env = {"PATH": os.environ["PATH"], "PORTAL_URL": portal.url, "PORTAL_TOKEN": token}
        return subprocess.run(
            ["sh", script, *arguments], env=env, capture_output=True, text=True, check=False
        )

    planned = job(slug)
    assert planned.returncode == 0, planned.stderr
    assert f"{portal.url}/runs/{stack.runs.first().pk}/" in planned.stdout
    assert '"status": "needs_approval"' in planned.stdout
    assert '"create": 1' in planned.stdout

    previewed = job(slug, repo.commit({"main.tf": 'resource "terraform_data" "two" {}'}))
    assert previewed.returncode == 0, previewed.stderr
    assert '"status": "finished"' in previewed.stdout

    repo.commit({"main.tf": "resource {"})
    broken = job(slug)
    assert broken.returncode == 1
    assert '"status": "failed"' in broken.stdout

    refused = job("no-such-stack")
    assert refused.returncode != 0
    assert "There is no stack named no-such-stack" in refused.stderr
    assert token not in planned.stdout + refused.stderr
