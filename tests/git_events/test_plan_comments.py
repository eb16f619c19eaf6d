from datetime import timedelta
from itertools import count

import pytest
from django.utils import timezone

from apps.accounts.models import Role, User
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.githosts.commands import stacks_named
from apps.githosts.models import Connection, HostAccount, PlanCommand, PullRequest
from apps.githosts.previews import commit_allow
from apps.runs.models import Run
from apps.stacks.services.grants import scoped_grant_create
from tests.support.git_events import comment_body, propose, resource, signed
from tests.support.git_hosts import Refusal
from tests.support.git_reports import let_time_pass, run_errands
from tests.support.runs import claim, finish_plan, read

NAMING = {"modules/naming/main.tf": resource('"new"')}
each_host = pytest.mark.parametrize("team", ["github", "gitlab"], indirect=True)
_ids = count(5_000_000_000)


def say(team, text="iacportal plan", comment_id=None, **more):
    body = comment_body(team.host.kind, comment_id or next(_ids), text, **more)
    response = team.post(body, signed(team.host.kind, "issue_comment", body))
    assert response.status_code == 202
    return response.json()["detail"]


def finish(runs):
    for run in runs:
        finish_plan(claim(run))


def replies(team):
    run_errands()
    return [each.body for each in team.host.comments[7][1:]]


@pytest.fixture
def commit(team):
    """Of request 7, whose previews of api and web have ended."""
    commit = propose(team.repo, team.host, 7, NAMING)
    finish(team.look().values())
    team.link(team.cast.requester)
    return commit


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("iacportal plan", []),
        ("\ufeff\r\n \r\n  IaCportal \t PLAN\u00a0 \r\nThe variable is fixed.", []),
        ("iacportal plan Web, db\rapi", ["web", "db"]),
        ("", None),
        ("iacportal", None),
        ("iacportal planning", None),
        ("iacportal\nplan", None),
        ("iacportal plan a\0b", None),
        ("Try iacportal plan", None),
        ("Try this:\niacportal plan", None),
        ("> iacportal plan", None),
        ("`iacportal plan`", None),
        ("```\niacportal plan\n```", None),
        ("\n    iacportal plan", None),
        ("\tiacportal plan", None),
    ],
)
def test_the_command_is_a_comments_first_line(text, names):
    assert stacks_named(text) == names


@each_host
def test_an_operators_comment_plans_again_once_in_their_name(team, commit):
    say(team, comment_id=1)
    runs = team.look()
    assert {slug: (run.kind, run.ref) for slug, run in runs.items()} == {
        "api": ("preview", commit),
        "web": ("preview", commit),
    }
    event = Event.objects.get(action="run.requested", run_id=runs["web"].pk)
    assert (event.actor_name, "comment" in event.details["reason"]) == ("requester", True)
    (reply,) = replies(team)
    assert f"Planning 2 stacks again at `{commit[:8]}`" in reply
    say(team)
    assert team.look() == {}
    assert "Already queued" in replies(team)[1]

    finish(runs.values())
    assert "seen before" in say(team, comment_id=1)
    assert (team.look(), len(replies(team))) == ({}, 2)
    summary = team.host.comments[7][0].body
    assert f"/runs/{runs['web'].pk}/" in summary
    assert "`iacportal plan`" in summary
    for own in team.host.comments[7]:
        assert "does not begin with" in say(team, own.body)


@each_host
def test_only_a_persons_new_comment_on_an_open_request_counts(team, commit):
    for difference in ("edited", "bot", "issue", "closed"):
        assert "Only a person's new comment" in say(team, unless=difference)
    assert "correct the connection" in say(team, project="acme/other")
    assert team.post(b"{}", signed(team.host.kind, "issue_comment", b"{}")).status_code == 422
    assert not PlanCommand.objects.exists()

    say(team)
    team.host.requests[7].is_open = False
    assert team.look() == {}
    team.host.requests[7].is_open = True
    assert (team.look(), replies(team)) == ({}, [])
    Connection.objects.update(previews_requests=False)
    assert "turned off" in say(team)


def test_names_and_roles_choose_the_stacks(team, commit):
    say(team, "iacportal plan web db")
    assert team.look() == {}
    say(team, "iacportal plan WEB web")
    (run,) = team.look().values()
    assert run.stack.slug == "web"
    finish([run])

    outsider = team.cast.outsider
    scoped_grant_create(actor=SHELL, role=Role.OPERATOR, scope=team.stacks["api"], user=outsider)
    team.link(outsider, "other", "43")
    say(team, account_id=43)
    assert {slug: run.requester for slug, run in team.look().items()} == {"api": outsider}
    unaffected, named, partly = replies(team)
    assert "`db` is not a stack that this request affects" in unaffected
    assert "Planning 1 stack again" in named
    assert "Left out 1 stack on which you are not an operator" in partly


def test_all_who_are_no_known_operators_get_one_reply_between_them(team, commit):
    team.link(team.cast.viewer, "viewer", "43")
    for account_id in (43, 44, 44):
        assert "No active operator" in say(team, "iacportal plan web", account_id=account_id)
    for change in ({"is_active": False}, {"is_active": True, "is_service": True}):
        User.objects.filter(pk=team.cast.requester.pk).update(**change)
        assert "No active operator" in say(team)
    User.objects.filter(pk=team.cast.requester.pk).update(is_service=False)
    HostAccount.objects.filter(login="octo").update(account_id="")
    assert "No active operator" in say(team)
    assert team.look() == {}
    (reply,) = replies(team)
    assert ("Nothing was planned" in reply, "web" in reply) == (True, False)


@each_host
def test_a_comment_never_allows_a_forks_commit(team):
    team.link(team.cast.requester)
    first = propose(team.repo, team.host, 7, NAMING, fork=True)
    say(team)
    assert team.look() == {}
    commit_allow(actor=team.cast.requester.actor, request=PullRequest.objects.get(), commit=first)
    finish(Run.objects.all())
    say(team)
    runs = team.look()
    assert [run.ref for run in runs.values()] == [first, first]
    finish(runs.values())

    say(team)
    propose(team.repo, team.host, 7, {"live/web/more.tf": ""}, start=first, fork=True)
    assert team.look() == {}
    refused = ["cannot allow a fork's code" in each for each in replies(team)]
    assert refused == [True, False, True]


def test_a_command_waits_for_the_host_but_not_for_ever(team, commit):
    say(team, "iacportal plan api", comment_id=1)
    say(team, "iacportal plan web")
    team.host.next_replies.append((502, {}, {}))
    assert team.look() == {}
    PlanCommand.objects.filter(comment_id=1).update(received_at=timezone.now() - timedelta(hours=2))
    assert set(team.look()) == {"web"}


def test_a_link_that_is_removed_before_the_poll_plans_nothing(team, commit):
    say(team)
    HostAccount.objects.all().delete()
    assert team.look() == {}


@pytest.mark.parametrize(("status", "sent"), [(403, 1), (504, 0)])
def test_a_reply_is_tried_again_only_if_it_cannot_have_arrived(team, commit, status, sent):
    def refuse(method, path):
        if method == "POST" and path.endswith("/comments"):
            raise Refusal(status, "No")

    run_errands()
    say(team)
    team.look()
    team.host.on_call = refuse
    assert replies(team) == []
    team.host.on_call = lambda method, path: None
    let_time_pass()
    assert len(replies(team)) == sent


def test_the_command_is_offered_only_with_a_webhook_whose_event_is_asked_for(team, commit):
    page = f"/admin/git-hosts/{team.connection.pk}/"
    run_errands()
    assert "iacportal plan" not in team.host.comments[7][0].body
    assert "needs the event “Issue comments”" in read(team.cast.admin, page)
    say(team, "Looks good")
    assert "needs the event" not in read(team.cast.admin, page)
