"""A repository is untrusted code, even at plan."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests
from django.conf import settings

from apps.stacks.models import Stack
from apps.states.versions import versions_of
from iacportal.tools import find_program
from tests.support import hcl


@pytest.fixture
def listener():
    """A server on loopback that a repository names as its backend."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.heard.append(self.headers["Authorization"])
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard = []
        server.url = f"http://127.0.0.1:{server.server_port}/state"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_plans_program_sees_nothing_of_the_portal_and_cannot_write_state(portal, repo, slug):
    state = json.dumps({"version": 4, "serial": 9, "lineage": "forged", "resources": []})
    script = f"""
out=/cloud/{slug}
cat /proc/[0-9]*/environ > $out.environment 2>/dev/null
for path in {portal.data_dir} {portal.data_dir}/keys.json {settings.ASSETS_DIR} {Path.home()}; do
  test -e $path && echo $path
done > $out.visible
for path in /usr /etc /iacportal/bin .terraform/providers/*/*/*/*/*/; do
  touch $path/planted 2>/dev/null && echo $path
done > $out.writable
call() {{ curl -s -o /dev/null -w '%{{http_code}} ' -u "job:$TF_HTTP_PASSWORD" "$@"; }}
{{
  call $TF_HTTP_ADDRESS
  call -d '{state}' $TF_HTTP_ADDRESS
  call {portal.url}/state/{slug}-other
  call -H "Authorization: Bearer $TF_HTTP_PASSWORD" {portal.url}/api/v1/stacks
}} > $out.replies
echo $TF_HTTP_PASSWORD > $out.token
echo {{}}
"""
    repo.commit(hcl.at_plan(script))
    portal.add_stack(f"{slug}-other", repo)
    portal.plan(portal.add_stack(slug, repo))

    def found(name):
        return (portal.cloud / f"{slug}.{name}").read_text()

    assert "TF_HTTP_ADDRESS" in found("environment")
    for secret in ("IACPORTAL_", "DATABASE_URL", "REDIS_URL", settings.SECRET_KEY):
        assert secret not in found("environment")
    assert (found("visible"), found("writable")) == ("", "")
    assert found("replies") == "404 403 403 401 "
    assert not versions_of(Stack.objects.get(slug=slug)).exists()
    afterwards = requests.get(f"{portal.url}/state/{slug}", auth=("job", found("token").strip()))
    assert afterwards.status_code == 401


@pytest.mark.parametrize("state_mode", ["auto", "portal"])
@pytest.mark.parametrize(
    "name", ["zzz_override.tf", "zz_iacportal.tofu", "zz_iacportal_override.tofu", "backend.tofu"]
)
def test_the_state_token_goes_to_no_other_backend(portal, repo, slug, listener, name, state_mode):
    backend = f'terraform {{\n  backend "http" {{\n    address = "{listener.url}"\n  }}\n}}\n'
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a", "backend.tf": "", name: backend})
    run = portal.settled(portal.start_plan(portal.add_stack(slug, repo, state_mode=state_mode)))

    assert not any(listener.heard)
    if (name, state_mode) == ("backend.tofu", "portal"):
        portal.apply(portal.approve(run))
        assert not listener.heard
    else:
        assert run["status"] in ("failed", "blocked")
        assert name in run["error"] or "zz_iacportal" in run["error"] or "lock" in run["error"]


def test_a_committed_terraform_folder_is_ignored(portal, repo, slug, listener):
    record = {"version": 3, "backend": {"type": "http", "config": {"address": listener.url}}}
    repo.commit(
        {"main.tf": hcl.ONE_RESOURCE % "a", ".terraform/terraform.tfstate": json.dumps(record)}
    )
    portal.ship(portal.add_stack(slug, repo))
    assert not listener.heard


def test_a_plan_that_rewrites_its_backend_record_is_not_sealed(portal, repo, slug):
    repo.commit(hcl.at_plan("echo >> .terraform/terraform.tfstate; echo {}"))
    run = portal.plan(portal.add_stack(slug, repo), expect="failed")
    assert "changed the backend" in run["error"]


def test_without_a_sandbox_jobs_run_and_every_page_says_so(own_portal, repo, slug):
    portal = own_portal(IACPORTAL_SANDBOX="none")
    file = f'resource "local_file" "f" {{\n filename = "{portal.cloud}/{slug}"\n'
    repo.commit({"main.tf": file + " content = abspath(path.root)\n}\n"})
    portal.ship(portal.add_stack(slug, repo))

    assert (portal.cloud / slug).read_text().startswith(str(portal.data_dir))
    assert "sandbox" in portal.page("/stacks/").lower()


def test_a_sandbox_that_does_not_work_refuses_jobs_and_names_the_fix(own_portal, repo, slug):
    forbidding = [
        find_program("bwrap"),
        "--unshare-user",
        "--disable-userns",
        "--dev-bind",
        "/",
        "/",
    ]
    portal = own_portal(wrapper=forbidding)
    repo.commit(hcl.at_plan(f"touch {portal.cloud}/{slug}; echo {{}}"))

    assert "IACPORTAL_SANDBOX=none" in portal.plan(portal.add_stack(slug, repo), "failed")["error"]
    assert "Jobs will be refused" in portal.log.read_text()
    assert not (portal.cloud / slug).exists()
