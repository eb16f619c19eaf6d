"""The everyday pages with 2,000 stacks and 200,000 runs, from the real server."""

from functools import partial

import requests

from apps.accounts.models import Role
from apps.accounts.services import team_save
from apps.core.actor import SERVER_SHELL
from apps.stacks.models import Environment
from apps.stacks.services.grants import scoped_grant_create
from tests.benchmarks.measuring import timings
from tests.support.big_fleet import make_big_fleet, roll_up
from tests.support.cast import make_user
from tests.support.runs import as_user

# The path, a word that its answer must hold, and the target in seconds.
AT_THE_95TH = (
    ("/governance/?days=90", "Apply success rate", 0.3),
    ("/", "To approve", 0.15),
    ("/stacks/", "stack-0050", 0.15),
    ("/stacks/stack-0001/", "Latest runs", 0.15),
    ("/approvals/", "Waits for you", 0.15),
)
AT_THE_MEDIAN = (("/api/v1/stacks?per_page=50", "stack-0050", 0.04),)


def member_of_a_team_with_roles_everywhere():
    member = make_user("member")
    team = team_save(actor=SERVER_SHELL, name="Platform", members=[member])
    for environment in Environment.objects.all():
        for role in (Role.OPERATOR, Role.APPROVER):
            scoped_grant_create(actor=SERVER_SHELL, role=role, scope=environment, team=team)
    return member


def test_the_pages_of_a_large_fleet(own_portal, postgres, caplog):
    caplog.set_level("ERROR")  # This process cannot reach the broker, and need not.
    portal = own_portal(database_url=postgres.create_database(migrated=True))
    make_big_fleet(portal.cast)
    roll_up()
    member = member_of_a_team_with_roles_everywhere()
    session = requests.Session()
    session.cookies.update({name: each.value for name, each in as_user(member).cookies.items()})
    session.headers.update(portal.api_of(member).headers)

    def get(path, word):
        reply = session.get(portal.url + path, timeout=60)
        assert word.encode() in reply.content

    missed = []
    for path, word, target in (*AT_THE_95TH, *AT_THE_MEDIAN):
        median, high = timings(partial(get, path, word), rounds=60)
        print(f"\n{path}: median {median:.3f} s, 95th percentile {high:.3f} s (target: {target} s)")
        if (median if path.startswith("/api/") else high) > target:
            missed.append(path)
    assert missed == []
