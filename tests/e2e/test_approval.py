"""What two people approved is exactly what runs, once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from apps.accounts.models import Role
from apps.accounts.services import user_update
from apps.approvals.models import Decision
from apps.audit.models import Event
from apps.audit.services import chain_first_break
from apps.core.actor import SERVER_SHELL
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.states.versions import held_version
from tests.support import hcl
from tests.support.cast import make_user
from tests.support.portal import eventually


def at_once(*calls):
    barrier = threading.Barrier(len(calls))

    def call(each):
        barrier.wait()
        return each()

    with ThreadPoolExecutor(len(calls)) as pool:
        return sorted(reply.status_code for reply in pool.map(call, calls))


def test_a_digest_fits_only_its_own_run(portal, repo, slug):
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a"})
    first = portal.plan(portal.add_stack(slug, repo))
    again = portal.plan(slug)
    elsewhere = portal.plan(portal.add_stack(f"{slug}-twin", repo))

    for run in (again, elsewhere):
        reply = portal.approver1.call(
            "POST", f"/runs/{run['id']}/approvals", digest=first["digest"]
        )
        assert (reply.status_code, reply.json()["code"]) == (409, "wrong_digest")
    old = portal.approver1.call("POST", f"/runs/{first['id']}/approvals", digest=first["digest"])
    assert old.status_code == 409
    assert f"Run {again['id']} is a newer plan" in old.json()["detail"]
    assert portal.run(first)["status"] == "stale"
    assert Event.objects.filter(stack=slug, action="approval.refused").count() == 2


def test_racing_clicks_give_one_approval_and_one_apply(each_portal, repo, slug):
    portal = each_portal
    repo.commit({"main.tf": hcl.counted(slug)})
    run = portal.plan(portal.add_stack(slug, repo))

    def post(api, action):
        return lambda: api.call("POST", f"/runs/{run['id']}/{action}", digest=run["digest"])

    assert at_once(*[post(portal.approver1, "approvals")] * 4) == [201, 409, 409, 409]
    assert portal.run(run)["status"] == "needs_approval"
    assert post(portal.approver2, "approvals")().ok
    applies = [post(portal.requester, "apply"), post(portal.admin, "apply")] * 2
    assert at_once(*applies) == [200, 409, 409, 409]
    portal.expect(run, "applied")
    assert (portal.cloud / slug).read_text() == "ran\n"
    assert post(portal.requester, "apply")().status_code == 409
    assert chain_first_break() is None


def test_a_withdrawal_that_races_the_apply_is_either_obeyed_or_refused(each_portal, repo, slug):
    portal = each_portal
    repo.commit({"main.tf": hcl.counted(slug)})
    run = portal.approve(portal.plan(portal.add_stack(slug, repo)))
    portal.start_apply(run)
    withdrawn = portal.approver1.call("DELETE", f"/runs/{run['id']}/approvals").ok

    eventually(lambda: not Job.objects.filter(run=run["id"], state__in=Job.ACTIVE_STATES))
    assert portal.run(run)["status"] == ("needs_approval" if withdrawn else "applied")
    assert (portal.cloud / slug).exists() != withdrawn


def test_jobs_of_one_stack_take_turns_in_order(each_portal, repo, slug):
    portal = each_portal
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a"})
    portal.add_stack(slug, repo)
    start = [lambda: portal.requester.call("POST", f"/stacks/{slug}/runs", kind="plan")] * 4
    assert at_once(*start) == [201] * 4

    runs = list(Run.objects.filter(stack__slug=slug).order_by("pk").values("id"))
    portal.expect(runs[-1], "needs_approval")
    assert [portal.run(run)["status"] for run in runs[:-1]] == ["stale"] * 3
    jobs = list(Job.objects.filter(stack__slug=slug))
    assert all(one.ended_at <= following.claimed_at for one, following in pairwise(jobs))


def test_an_approval_outlives_its_approvers_account(portal, repo, slug):
    user = make_user(f"{slug}-approver", Role.APPROVER)
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a"})
    run = portal.plan(portal.add_stack(slug, repo, environment="dev"))
    portal.api_of(user).ok("POST", f"/runs/{run['id']}/approvals", digest=run["digest"])
    before = portal.apply(run)["decisions"]

    user_update(
        actor=SERVER_SHELL, user=user, username=f"{slug}-x", full_name="", email="", is_active=False
    )
    assert portal.run(run)["decisions"] == before
    assert (before[0]["user"], before[0]["digest"]) == (f"{slug}-approver", run["digest"])


def test_plans_that_touch_only_the_state_need_approval_and_change_it(portal, repo, slug):
    random_id = 'resource "random_id" "%s" { byte_length = 2 }\n'
    steps = [
        ("import", random_id % "a" + 'import {\n to = random_id.a\n id = "AAE"\n}\n'),
        ("move", random_id % "b" + "moved {\n from = random_id.a\n to = random_id.b\n}\n"),
        (None, random_id % "b" + 'output "id" { value = random_id.b.hex }\n'),
        ("forget", "removed {\n from = random_id.b\n lifecycle { destroy = false }\n}\n"),
    ]
    serials = []
    for counted, code in steps:
        repo.commit({"main.tf": code})
        if not serials:
            portal.add_stack(slug, repo, engine="terraform")
        run = portal.ship(slug)
        assert [name for name, n in run["summary"].items() if n] == ([counted] if counted else [])
        assert portal.changes_of(run)["changes" if counted else "outputs"]
        assert Decision.objects.filter(run=run["id"]).count() == 2
        serials.append(held_version(Stack.objects.get(slug=slug)).serial)
    assert serials == sorted(set(serials))


def test_taint_and_drift_must_be_acknowledged(portal, repo, slug):
    file = f'resource "local_file" "f" {{\n filename = "/cloud/{slug}.txt"\n content = "x"\n}}\n'
    repo.commit({"main.tf": file + hcl.shell_resource("flaky", f"test -e /cloud/{slug}.ok")})
    failed = portal.ship(portal.add_stack(slug, repo), expect="failed")
    assert "local-exec provisioner error" in failed["error"]
    (portal.cloud / f"{slug}.txt").unlink()
    (portal.cloud / f"{slug}.ok").touch()

    run = portal.plan(slug)
    reviews = {(f["rule"], f["address"]) for f in run["findings"] if f["level"] == "review"}
    assert reviews == {("taint", "terraform_data.flaky"), ("drift-overwritten", "local_file.f")}
    path = f"/runs/{run['id']}/approvals"
    reply = portal.approver1.call("POST", path, digest=run["digest"], acknowledge=["taint"])
    assert reply.status_code == 422
    assert "drift-overwritten" in reply.json()["detail"]
    portal.apply(portal.approve(run))
    metrics = portal.viewer.ok("GET", f"/stacks/{slug}/metrics")
    assert (metrics["apply_success_rate"], metrics["replaces_applied"]) == (0.5, 1)


def test_a_preview_can_never_be_approved_or_applied(portal, repo, slug):
    repo.commit({"main.tf": ""})
    repo.git("switch", "--create", "idea")
    commit = repo.commit({"main.tf": hcl.ONE_RESOURCE % "a"})
    run = portal.plan(portal.add_stack(slug, repo), expect="finished", ref="idea")

    assert (run["commit"], run["summary"]["create"], run["digest"]) == (commit, 1, None)
    for api, action in ((portal.approver1, "approvals"), (portal.requester, "apply")):
        assert api.call("POST", f"/runs/{run['id']}/{action}", digest="").status_code == 409


def test_replace_refresh_only_and_destroy_plans(portal, repo, slug):
    file = f'resource "local_file" "f" {{\n filename = "/cloud/{slug}"\n content = "x"\n}}\n'
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a" + file})
    portal.ship(portal.add_stack(slug, repo))

    assert portal.ship(slug, replace=["terraform_data.one"])["summary"]["replace"] == 1
    (portal.cloud / slug).unlink()
    assert not any(portal.ship(slug, mode="refresh_only")["summary"].values())
    assert portal.ship(slug, mode="destroy")["summary"]["delete"] == 1
    assert Stack.objects.get(slug=slug).inventory.resource_count == 0
