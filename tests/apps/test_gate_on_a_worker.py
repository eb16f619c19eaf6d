"""The gate's refusals that need a worker. One real, approved plan serves every test."""

from types import SimpleNamespace

import pytest

from apps.approvals import gate
from apps.audit.models import Event
from apps.plans.models import SealedPlan
from apps.runs.models import Run
from tests.support import hcl
from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo

pytestmark = pytest.mark.xdist_group("gate")

FILES = {
    "live/main.tf": 'module "outer" { source = "../modules/outer" }\n',
    "modules/outer/main.tf": 'module "inner" { source = "../inner" }\n',
    "modules/inner/main.tf": hcl.counted("web"),
    **dict.fromkeys(["README.md", "common.tf", "prod.tfvars", "scripts/setup.sh"], "\n"),
}


@pytest.fixture(scope="module")
def planned(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("gate")
    repo = Repo(folder / "repo")
    repo.commit(FILES)
    repo.link("live/common.tf", "../common.tf")
    watched = {"path": "live", "var_files": ["../prod.tfvars"], "watch_paths": ["scripts"]}
    with PortalInProcess.migrated(folder).running(django_db_blocker) as portal:
        other = portal.plan(portal.add_stack("other", repo, **watched))
        run = portal.approve(portal.plan(portal.add_stack("web", repo, **watched)))
        yield SimpleNamespace(portal=portal, repo=repo, run=run, other=other)


@pytest.fixture
def portal(planned, tmp_path):
    with planned.portal.undoing(tmp_path) as portal:
        yield portal
    planned.repo.git("reset", "--hard", planned.run["commit"])
    (portal.cloud / "web").unlink(missing_ok=True)


@pytest.mark.parametrize("damage", ["altered", "swapped", "deleted", "manifest edited"])
def test_a_damaged_bundle_is_refused_and_nothing_is_planned_instead(portal, planned, damage):
    run = planned.run
    plan = SealedPlan.objects.get(run=run["id"])
    stored = portal.data_dir / "bundles" / plan.bundle_name
    if damage == "altered":
        stored.write_bytes(stored.read_bytes()[:-1] + b"??")
    elif damage == "swapped":  # Of another stack, since a superseded plan loses its bundle.
        other = SealedPlan.objects.get(run=planned.other["id"])
        plan.bundle_name, plan.wrapped_key = other.bundle_name, other.wrapped_key
    elif damage == "deleted":
        stored.unlink()
    else:
        plan.manifest_json = plan.manifest_json.replace(run["commit"], "0" * 40)
    plan.save()

    assert "The gate refused" in portal.apply(run, expect="failed")["error"]
    assert not (portal.cloud / "web").exists()
    assert Run.objects.filter(stack__slug="web").first().pk == run["id"]
    assert Event.objects.filter(run_id=run["id"], action="gate.refused").exists()
    assert portal.viewer.ok("GET", "/stacks/web/metrics")["apply_success_rate"] is None


def test_a_variable_added_after_approval_makes_the_plan_stale(portal, planned):
    run = planned.run
    portal.set_variable("web", "TF_VAR_size", "xl", kind="env", secret=True)

    reply = portal.requester.call("POST", f"/runs/{run['id']}/apply", digest=run["digest"])
    assert reply.status_code == 409
    assert "variables changed" in portal.expect(run, "stale")["error"]


@pytest.mark.parametrize(
    ("changed", "status"),
    [
        ("README.md", "applied"),
        ("live/main.tf", "stale"),
        ("modules/inner/main.tf", "stale"),
        ("common.tf", "stale"),
        ("prod.tfvars", "stale"),
        ("scripts/setup.sh", "stale"),
    ],
)
def test_only_watched_files_make_a_plan_stale(portal, planned, changed, status):
    planned.repo.commit({changed: FILES[changed] + "# edited\n"})

    portal.apply(planned.run, expect=status)
    assert (portal.cloud / "web").exists() == (status == "applied")


def test_an_unreachable_repository_refuses_but_keeps_the_approved_plan(portal, planned):
    run, repo = planned.run, planned.repo
    assert {check.result for check in gate.checklist(Run.objects.get(pk=run["id"]))} == {"pass"}
    away = repo.path.rename(repo.path.with_name("away"))
    try:
        assert "could not be checked" in portal.apply(run, expect="approved")["error"]
    finally:
        away.rename(repo.path)

    portal.apply(run)
    assert (portal.cloud / "web").read_text() == "ran\n"
