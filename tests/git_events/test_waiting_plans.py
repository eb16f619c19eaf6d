from apps.runs.models import Run
from tests.support.runs import waiting


def test_a_poll_checks_the_code_of_the_plans_that_wait(team):
    run = waiting(team.cast, team.stacks["db"])
    assert not run.worker_checks.exists()
    team.look()
    assert [(each.key, each.problem) for each in run.worker_checks.all()] == [("code", "")]
    assert Run.objects.get(pk=run.pk).status == "needs_approval"
