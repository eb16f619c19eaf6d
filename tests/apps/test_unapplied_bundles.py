"""A plan's bundle goes once the plan can never be applied."""

import pytest

from apps.core.actor import WORKER
from apps.plans.models import SealedPlan
from apps.retention.pruning import due_counts, ended_runs_follow
from apps.runs.lifecycle import Status
from apps.runs.transitions import run_transition
from tests.support.retention import furnished, prune, shipped, stored_names
from tests.support.runs import applying, fail, waiting

pytestmark = pytest.mark.usefixtures("bundle_storage")


@pytest.fixture
def bundle_storage(settings, tmp_path):
    bundles = {**settings.STORAGES["bundles"], "OPTIONS": {"location": tmp_path}}
    settings.STORAGES = {**settings.STORAGES, "bundles": bundles}


def ended(cast, stack, status):
    run = furnished(waiting(cast, stack))
    run_transition(actor=WORKER, run=run, to=status)
    return run


@pytest.mark.parametrize("end", [Status.STALE, Status.REJECTED, Status.DISCARDED, Status.CANCELED])
def test_it_goes_when_the_run_ends(cast, stack, end, django_capture_on_commit_callbacks):
    run = ended(cast, stack, end)
    still_waiting = furnished(waiting(cast, stack))
    with django_capture_on_commit_callbacks(execute=True):
        ended_runs_follow()
    assert stored_names() == {f"run-{still_waiting.pk}.bundle"}
    assert SealedPlan.objects.get(run=run).bundle_name == ""


def test_a_pass_takes_what_was_missed_and_spares_started_and_earlier_plans(cast, stack):
    kept = [shipped(cast, stack), ended(cast, stack, Status.STALE)]
    SealedPlan.objects.filter(run=kept[1]).update(is_disposable=False)
    ended(cast, stack, Status.STALE)
    job = applying(cast, stack)
    job.set(exit_code=1)
    kept.append(furnished(fail(job)))

    assert due_counts() == prune() == {"bundles": 1}
    assert stored_names() == {f"run-{run.pk}.bundle" for run in kept}
