import shutil
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.approvals.quorum import approvals_required, quorum_of
from apps.approvals.services import run_approve
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Forbidden
from apps.githosts.connections import Options, connection_update
from apps.githosts.models import Connection
from apps.githosts.services import Check, check_request
from apps.pipelines.worker.git_events.pushes import repositories_follow
from apps.stacks.services.stacks import stack_set_archived, stack_update
from apps.stacks.services.variables import variable_set
from tests.support.git_events import calling, resource
from tests.support.runs import claim, finish_plan, read, waiting

DB = {"live/db/main.tf": resource('"bigger"')}
WEB = {"live/web/more.tf": "# More\n"}


def test_a_push_plans_exactly_the_stacks_that_use_what_changed(team):
    assert team.planned_by({"modules/naming/main.tf": resource('"new"')}) == {"api", "web"}
    assert team.planned_by({"live/db/.terraform.lock.hcl": "# Pinned\n"}) == {"db"}
    assert team.planned_by({"texts/motd.tpl": "Welcome\n"}) == {"api"}
    unrelated = ("README.md", "texts/other.tpl", "modules/unused/main.tf", "live/db-old/main.tf")
    assert team.planned_by(dict.fromkeys(unrelated, "# Changed\n")) == set()
    assert team.planned_by({"modules/service/main.tf": calling("../unused")}) == {"api", "web"}
    assert team.planned_by({"modules/naming/main.tf": None}) == set()
    assert team.planned_by({"modules/unused/main.tf": None}) == {"api", "web"}
    assert team.look() == {}
    assert team.connection.error == ""


def test_var_files_link_targets_and_extra_paths_count(team):
    values = {"var_files": ["../../vars/db.tfvars"], "watch_paths": ["scripts"]}
    stack_update(actor=SHELL, stack=team.stacks["db"], **values)
    team.repo.commit({"shared/common.tf": calling("../../modules/unused").replace("m0", "linked")})
    team.repo.link("live/web/common.tf", "../../shared/common.tf")
    assert set(team.look()) == {"web"}
    assert team.planned_by({"vars/db.tfvars": "size = 2\n"}) == {"db"}
    assert team.planned_by({"scripts/deep/seed.sh": "true\n"}) == {"db"}
    assert team.planned_by({"modules/unused/main.tf": "# Reached through the link\n"}) == {"web"}
    assert team.planned_by({"shared/common.tf": "# Empty\n"}) == {"web"}
    assert team.planned_by({"vars/web.tfvars": "size = 2\n", "shared/else.tf": ""}) == set()


def test_files_named_from_the_root_module_or_in_part_count(team):
    code = (
        '\ufeff# file("../../README.md")\r\nlocals {\r\n  a = file("../../data/a.json")\r\n'
        '  b = file("${path.root}/../../users/${var.name}.yaml")\r\n}\r\n'
    )
    assert team.planned_by({"live/db/files.tf": code + calling("./", "../../..")}) == {"db"}
    assert team.planned_by({"data/a.json": "{}"}) == {"db"}
    assert team.planned_by({"users/ann.yaml": ""}) == {"db"}
    assert team.planned_by({"data/b.json": "{}", "README.md": "New\n"}) == set()


def test_a_force_push_is_compared_by_content(team):
    start = team.head
    assert team.planned_by(DB) == {"db"}
    team.repo.git("commit", "--amend", "--message", "Reworded")
    assert team.look() == {}
    team.repo.git("reset", "--hard", start)
    assert set(team.look()) == {"db"}


def test_every_stack_plans_when_the_earlier_commit_is_gone(team, settings):
    team.repo.git("commit", "--amend", "--message", "Reworded")
    team.repo.git("reflog", "expire", "--expire=now", "--all")
    team.repo.git("gc", "--prune=now")
    shutil.rmtree(settings.GIT_CACHE_DIR)
    assert set(team.look()) == {"api", "db", "web"}


def test_a_deleted_branch_is_shown_and_stops_no_other(team):
    team.repo.git("branch", "attic")
    team.add_stack("old", branch="attic", path="live/db")
    assert team.look() == {}
    team.repo.git("branch", "--delete", "attic")
    before = timezone.now()
    assert team.planned_by(DB) == {"db"}
    assert "has no branch, tag or commit 'refs/heads/attic'" in team.connection.error
    assert "refs/heads/attic" in read(team.cast.viewer, "/pull-requests/")
    assert "refs/heads/attic" not in read(team.cast.outsider, "/pull-requests/")
    assert team.connection.check_due_at > before + timedelta(seconds=10)
    team.repo.git("branch", "attic")
    assert set(team.look()) == {"old"}
    assert (team.connection.error, team.connection.check_due_at) == ("", None)


def test_a_stack_that_cannot_be_read_plans_at_every_push(team):
    team.planned_by({"modules/banner/huge.tf": "#" * (6 << 20)})
    assert team.planned_by(DB) == {"api", "db"}


def test_a_path_that_a_variable_of_the_portal_names_counts(team):
    team.planned_by({"live/db/main.tf": 'variable "v" {}\n' + resource("file(var.v)")})
    variable_set(actor=SHELL, stack=team.stacks["db"], name="v", value="../../texts/other.tpl")
    assert team.planned_by({"README.md": "New\n"}) == set()
    assert team.planned_by({"texts/other.tpl": "Used\n"}) == {"db"}


def test_a_stack_starts_from_where_its_branch_is_when_it_is_followed(team):
    stack_set_archived(actor=SHELL, stack=team.stacks["db"], archived=True)
    assert team.planned_by(DB) == set()
    stack_set_archived(actor=SHELL, stack=team.stacks["db"], archived=False)
    team.add_stack("copy", path="live/db")
    repositories_follow()
    team.connection.refresh_from_db()
    assert team.connection.check_sent_at
    assert team.look() == {}
    team.add_stack("late", path="live/db")
    team.deliver(team.push({"live/db/main.tf": ""}))
    assert set(team.look()) == {"copy", "db", "late"}


def test_pushes_can_be_left_unplanned(team):
    Connection.objects.update(plans_pushes=False)
    assert team.planned_by(DB) == set()
    Connection.objects.update(plans_pushes=True)
    assert team.look() == {}


def test_a_later_push_replaces_a_queued_plan_but_not_one_made_by_hand(team):
    team.push(DB)
    first = team.look()["db"]
    team.push({"live/db/main.tf": ""})
    assert team.look()["db"].status == "queued"
    first.refresh_from_db()
    assert first.status == "canceled"
    by_hand = waiting(team.cast, team.stacks["web"])
    _, by_hand.commit = team.push(WEB)
    by_hand.save()
    assert team.look() == {}


@pytest.mark.parametrize("team", ["github", "gitlab"], indirect=True)
def test_a_linked_pusher_is_the_requester_and_cannot_approve(team):
    team.link(team.cast.approver1)
    team.deliver(team.push(DB), login="renamed")
    run = finish_plan(claim(team.look()["db"]))
    assert (run.requester, run.requester_is_person) == (team.cast.approver1, True)
    with pytest.raises(Forbidden):
        run_approve(actor=team.cast.approver1.actor, run=run, digest=run.digest)
    assert f"{team.head[:7]} to main by renamed" in read(team.cast.viewer, f"/runs/{run.pk}/")


def test_neither_a_commits_author_nor_a_borrowed_login_makes_a_requester(team):
    team.link(team.cast.approver1)
    after = team.repo.commit(DB, author="approver1 <approver1@example.com>")
    team.deliver((team.head, after), login="octo", account_id=43)
    run = team.look()["db"]
    assert (run.requester, run.requester_name, approvals_required(run)) == (None, "git", 2)


def test_repeated_and_reordered_deliveries_give_each_stack_its_own_pusher(team):
    team.link(team.cast.approver1)
    team.link(team.cast.approver2, "Bo", "")
    first, second = team.push(DB), team.push(WEB)
    for _ in range(2):
        team.deliver(second, login="bo", account_id=7)
        team.deliver(first)
    requesters = {slug: run.requester_name for slug, run in team.look().items()}
    assert requesters == {"db": "approver1", "web": "approver2"}
    team.deliver(first)
    assert team.look() == {}


def test_a_late_delivery_names_the_requester_and_voids_their_approval(team):
    team.link(team.cast.approver1)
    push = team.push(DB)
    run = finish_plan(claim(team.look()["db"]))
    for approver in (team.cast.approver1, team.cast.approver2):
        run = run_approve(actor=approver.actor, run=run, digest=run.digest)
    assert run.status == "approved"
    team.deliver(push)
    assert team.look() == {}
    run.refresh_from_db()
    assert (run.requester, run.status) == (team.cast.approver1, "needs_approval")
    assert [each.user_name for each in quorum_of(run).counted] == ["approver2"]
    assert Event.objects.get(action="run.pusher_identified").run_id == run.pk


def test_a_rewind_is_not_blamed_on_whoever_first_pushed_the_commit(team):
    team.link(team.cast.approver1)
    team.deliver(first := team.push(DB))
    team.planned_by({"live/db/main.tf": ""})
    team.repo.git("reset", "--hard", first[1])
    assert team.look()["db"].requester is None


def test_whoever_pushes_a_rewound_commit_again_is_its_requester(team):
    team.link(team.cast.approver1)
    team.link(team.cast.approver2, "bo", "7")
    team.deliver(push := team.push(DB))
    assert team.look()["db"].requester == team.cast.approver1
    team.repo.git("reset", "--hard", push[0])
    team.look()
    team.repo.git("reset", "--hard", push[1])
    team.deliver(push, login="bo", account_id=7)
    team.deliver(push)
    assert team.look()["db"].requester == team.cast.approver2


def test_a_new_stack_misses_no_push_when_deliveries_are_reordered(team):
    team.add_stack("late", path="live/db")
    first, second = team.push(DB), team.push(WEB)
    team.deliver(second)
    team.deliver(first)
    assert set(team.look()) == {"db", "late", "web"}


def test_pushers_are_forgotten_when_the_connection_moves(team):
    team.link(team.cast.approver1)
    team.deliver(team.push(DB))
    options = replace(Options.of(team.connection), project="acme/other")
    connection_update(actor=SHELL, connection=team.connection, options=options)
    assert team.look()["db"].requester is None


def test_any_git_server_is_polled(team):
    Connection.objects.update(kind="other", poll_seconds=300)
    team.host.calls.clear()
    assert team.planned_by(DB) == {"db"}
    assert team.host.calls == []
    assert team.connection.check_due_at - team.connection.last_checked_at >= timedelta(seconds=300)
    assert Check.claim(team.connection.pk) is None


def test_one_worker_looks_at_a_time_and_no_request_is_lost(team):
    check_request(team.connection)
    check = Check.claim(team.connection.pk)
    check_request(team.connection)
    assert Check.claim(team.connection.pk) is None
    check.finish([])
    assert Check.claim(team.connection.pk)
    past = timezone.now() - timedelta(seconds=1)
    Connection.objects.update(check_due_at=past, check_lease_until=past)
    assert Check.claim(team.connection.pk)
