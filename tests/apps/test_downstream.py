import pytest

from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL, WORKER
from apps.pipelines.scheduler.downstream import OUTPUTS_CHANGED, downstreams_follow
from apps.repairs.operations import restore_request
from apps.runs.jobs import job_end
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import plan_request, run_discard
from apps.runs.transitions import run_transition
from apps.stacks.services.stacks import stack_set_archived
from apps.states.versions import snapshot_store, versions_of
from tests.support.fleets import depend, make_stacks
from tests.support.runs import applying, approved, claim, fail, finish_plan, planning, waiting
from tests.support.states import output, state_file, store_state


@pytest.fixture
def network(cast, stack, repository):
    (network,) = make_stacks(cast.prod, repository, "network")
    depend(stack, network)
    return network


def write(job, **outputs):
    serial = versions_of(job.stack).count() + 1
    described = {name: output(v, sensitive=name == "key") for name, v in outputs.items()}
    store_state(job.run, state_file(serial, outputs=described))


def succeed(job):
    job_end(job, Job.State.SUCCEEDED)
    for status in (Status.VERIFYING, Status.APPLIED):
        run_transition(actor=WORKER, run=job.run, to=status)


def ship(cast, stack, **outputs):
    job = applying(cast, stack)
    write(job, **outputs)
    succeed(job)
    downstreams_follow()
    return job.run


def automatic(stack):
    return list(stack.runs.filter(requester=None))


def status_of(run):
    return Run.objects.get(pk=run.pk).status


@pytest.mark.parametrize("end", [succeed, fail])
def test_plans_go_stale_at_the_write_and_one_new_plan_follows_the_apply(cast, stack, network, end):
    run, job = approved(cast, stack), applying(cast, network)
    for zone in ("north", "south"):
        write(job, zone=zone)
        downstreams_follow()
        assert (status_of(run), automatic(stack)) == (Status.STALE, [])
    end(job)
    downstreams_follow()
    downstreams_follow()

    (new,) = automatic(stack)
    assert new.reason == f"The outputs of an upstream stack changed in run {job.run_id}."
    assert (new.kind, new.mode, new.status) == ("plan", "normal", "queued")


def test_a_state_operation_that_changes_outputs_is_followed_by_a_plan(cast, stack, repository):
    (network,) = make_stacks(cast.prod, repository, "network")
    job = applying(cast, network)
    write(job, zone="north")
    north = versions_of(network).first()
    write(job, zone="south")
    succeed(job)
    downstreams_follow()
    depend(stack, network)
    run = approved(cast, stack)

    restore = restore_request(
        actor=cast.requester.actor, stack=network, version_id=north.pk, reason="Undo"
    )
    job = claim(restore)
    for status in (Status.NEEDS_APPROVAL, Status.APPROVED, Status.APPLY_QUEUED, Status.APPLYING):
        run_transition(actor=WORKER, run=job.run, to=status)
    write(job, zone="north")
    succeed(job)
    downstreams_follow()

    (new,) = automatic(stack)
    assert status_of(run) == Status.STALE
    assert new.reason == f"The outputs of an upstream stack changed in run {restore.pk}."


def test_a_follower_that_lags_still_plans_once(cast, stack, network):
    job = applying(cast, network)
    write(job, zone="north")
    write(job, zone="south")
    succeed(job)
    downstreams_follow()
    assert len(automatic(stack)) == 1


def test_only_a_change_in_what_is_shared_counts(cast, stack, network):
    job = applying(cast, network)
    write(job, size=1.5, key="first made-up key")
    downstreams_follow()
    run = approved(cast, stack)
    write(job, size=1.5, key="first made-up key")
    write(job, size=1.5, key="second made-up key")
    succeed(job)
    downstreams_follow()

    assert (status_of(run), automatic(stack)) == (Status.APPROVED, [])
    assert Event.objects.filter(action=OUTPUTS_CHANGED).count() == 1


def test_a_queued_plan_is_enough_but_a_preview_is_not(cast, stack, network, repository):
    (previewed,) = make_stacks(cast.dev, repository, "previewed")
    depend(previewed, network)
    plan_request(actor=cast.requester.actor, stack=stack)
    plan_request(actor=cast.requester.actor, stack=previewed, ref="feature")
    ship(cast, network, zone="north")
    assert (len(automatic(stack)), len(automatic(previewed))) == (0, 1)


def test_a_plan_that_began_before_the_change_is_followed_by_another(cast, stack, network):
    planning(cast, stack)
    ship(cast, network, zone="north")
    assert len(automatic(stack)) == 1


def test_an_archived_stack_is_left_alone(cast, stack, network):
    stack_set_archived(actor=SERVER_SHELL, stack=stack, archived=True)
    ship(cast, network, zone="north")
    assert not stack.runs.exists()


def test_a_change_from_before_the_declaration_starts_nothing(cast, stack, repository):
    (network,) = make_stacks(cast.prod, repository, "network")
    job = applying(cast, network)
    write(job, zone="north")
    succeed(job)
    depend(stack, network)
    downstreams_follow()
    assert not stack.runs.exists()


def test_a_waiting_destroy_goes_stale_and_nothing_takes_its_place(cast, stack, network):
    destroy = finish_plan(planning(cast, stack, mode="destroy"))
    ship(cast, network, zone="north")
    assert (status_of(destroy), automatic(stack)) == (Status.STALE, [])


def test_a_discarded_destroy_holds_nothing_back(cast, stack, network):
    destroy = finish_plan(planning(cast, stack, mode="destroy"))
    run_discard(actor=cast.requester.actor, run=destroy)
    ship(cast, network, zone="north")
    assert [run.mode for run in automatic(stack)] == ["normal"]


def test_a_diamond_plans_each_level_after_the_one_above(cast, repository):
    top, left, right, bottom = make_stacks(cast.prod, repository, "top left right bottom")
    depend(left, top)
    depend(right, top)
    depend(bottom, left, right)
    ship(cast, top, zone="north")
    assert [len(automatic(each)) for each in (left, right, bottom)] == [1, 1, 0]

    for side in (left, right):
        finish_plan(claim(automatic(side)[0]))
        ship(cast, side, url=side.slug)
    assert len(automatic(bottom)) == 1


def test_a_snapshot_of_an_own_backend_counts(cast, stack, network):
    run, seen_by = waiting(cast, stack), planning(cast, network).run
    snapshot_store(run=seen_by, content=state_file(7, outputs={"zone": output("north")}))
    downstreams_follow()
    assert (status_of(run), len(automatic(stack))) == (Status.STALE, 1)
