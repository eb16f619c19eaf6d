"""An administrator can link their own account on the host to somebody else."""

import pytest

from apps.approvals.services import run_approve
from apps.core.actor import SERVER_SHELL
from apps.githosts.connections import host_account_link
from apps.stacks.services.environments import environment_save
from tests.support.git_events import resource
from tests.support.runs import applying, claim, finish_plan


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(
    ("approver", "status"), [("admin", "needs_approval"), ("approver1", "approved")]
)
def test_whoever_linked_the_pusher_is_not_enough_alone(team, is_late, approver, status):
    cast = team.cast
    applying(cast, team.stacks["api"])
    environment_save(actor=SERVER_SHELL, environment=cast.prod, slug="prod", required_approvals=1)
    host = team.connection.host
    host_account_link(actor=cast.admin.actor, host=host, login="octo", user=cast.viewer)
    push = team.push({"live/db/main.tf": resource('"new"')})
    if not is_late:
        team.deliver(push)
    run = finish_plan(claim(team.look()["db"]))
    if is_late:
        team.deliver(push)
        team.look()
    run = run_approve(actor=getattr(cast, approver).actor, run=run, digest=run.digest)
    assert (run.requester, run.status) == (cast.viewer, status)
