"""A corporate network: a private git host, a provider mirror behind a proxy, and a private CA."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from apps.core.actor import SERVER_SHELL
from apps.credentials.services import module_credential_set
from apps.stacks.models import Stack
from apps.stacks.services.repositories import repository_save
from iacportal.git import access_secrets
from iacportal.tools import cache_dir
from tests.support import hcl
from tests.support.mirror import MAC_HASHES, Mirror, Package, Proxy, lock_entry
from tests.support.portal import Portal
from tests.support.repos import Repo, serve_repos

pytestmark = pytest.mark.xdist_group("private-hosts")

PROVIDER = "registry.opentofu.org/hashicorp/null"
PACKAGE = Package("null", "3.9.9", runs=True)


@pytest.fixture(scope="module")
def corporation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corporation")
    with ExitStack() as cleanup:
        git_host = cleanup.enter_context(serve_repos(folder / "repos"))
        mirror = cleanup.enter_context(Mirror(folder / "mirror.pem"))
        mirror.publish(PROVIDER, PACKAGE)
        proxy = cleanup.enter_context(Proxy(mirror))
        authorities = folder / "ca.pem"
        authorities.write_text(git_host.ca_bundle.read_text() + mirror.ca_bundle.read_text())
        portal = Portal.migrated(
            folder,
            IACPORTAL_CA_BUNDLE=str(authorities),
            IACPORTAL_PROXY=proxy.url,
            IACPORTAL_PROVIDER_MIRROR="https://mirror.example.test/",
            IACPORTAL_TOOLS_DIR=str(tools_without_downloads(folder / "tools")),
        ).start()
        cleanup.callback(portal.stop)
        yield SimpleNamespace(portal=portal, git_host=git_host, mirror=mirror, proxy=proxy)


def tools_without_downloads(folder):
    """The installed programs with a provider store of their own."""
    folder.mkdir()
    for entry in cache_dir().iterdir():
        if entry.name != "providers":
            (folder / entry.name).symlink_to(entry)
    return folder


@pytest.fixture
def portal(corporation, django_db_blocker):
    with corporation.portal.in_use(django_db_blocker) as portal:
        yield portal


def add_private_stack(portal, host, slug):
    access = {"username": host.access.username, "token": host.access.token}
    repository_save(actor=SERVER_SHELL, name=slug, url=host.url(slug), **access)
    portal.admin.ok("POST", "/stacks", slug=slug, environment="prod", repository=slug)
    return Stack.objects.get(slug=slug), access


def test_submodules_and_private_modules_plan_at_their_pinned_commits(portal, corporation, slug):
    host = corporation.git_host
    module = Repo(host.root / f"{slug}-module")
    pinned = module.commit({"main.tf": 'resource "terraform_data" "pinned" {}\n'})
    module.git("tag", "v1")
    module.commit({"main.tf": 'resource "terraform_data" "later" {}\n'})
    repo = Repo(host.root / slug)
    calls = f"""
module "vendored" {{ source = "./vendor" }}
module "private" {{ source = "git::{host.url(f"{slug}-module")}?ref=v1" }}
"""
    look = f"(env; cat /iacportal/*/*; find . -type f | xargs cat) > /cloud/{slug}; echo {{}}"
    repo.commit({"main.tf": calls, **hcl.at_plan(look)})
    repo.submodule("vendor", f"../{slug}-module", pinned)
    stack, access = add_private_stack(portal, host, slug)
    assert "download module" in portal.plan(slug, expect="failed")["error"]

    module_credential_set(actor=SERVER_SHELL, stack=stack, host=host.access.host, **access)
    run = portal.ship(slug)
    assert {change["address"] for change in portal.changes_of(run)["changes"]} == {
        "module.vendored.terraform_data.pinned",
        "module.private.terraform_data.pinned",
    }
    seen_by_the_plan = (portal.cloud / slug).read_text(errors="replace")
    assert "TF_HTTP_ADDRESS" in seen_by_the_plan
    assert not any(secret in seen_by_the_plan for secret in access_secrets([host.access]))


def test_a_git_hosts_error_does_not_show_the_token(portal, corporation, slug):
    host = corporation.git_host
    Repo(host.root / slug).commit({"main.tf": ""})
    add_private_stack(portal, host, slug)
    host.failing = True
    try:
        run = portal.plan(slug, expect="failed")
    finally:
        host.failing = False

    assert "500" in run["error"]
    files = [path for path in portal.data_dir.rglob("*") if path.is_file()]
    kept = b"".join(path.read_bytes() for path in [portal.log, *files])
    assert not any(secret.encode() in kept for secret in access_secrets([host.access]))


def test_a_locked_provider_comes_once_from_the_mirror_through_the_proxy(portal, corporation, repo):
    lock = lock_entry(PROVIDER, PACKAGE.version, [*MAC_HASHES, PACKAGE.zh])
    repo.commit({"main.tf": 'resource "null_resource" "one" {}\n', ".terraform.lock.hcl": lock})
    runs = [portal.start_plan(portal.add_stack(f"locked-{n}", repo)) for n in range(4)]
    planned = [portal.expect(run, "needs_approval") for run in runs]
    portal.apply(portal.approve(planned[0]))
    assert len(corporation.mirror.downloads) == 1
    assert corporation.proxy.requests

    repo.commit({".terraform.lock.hcl": lock_entry(PROVIDER, PACKAGE.version, MAC_HASHES)})
    assert "lock file" in portal.plan("locked-1", expect="failed")["error"]
