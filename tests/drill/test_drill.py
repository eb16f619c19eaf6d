"""One drill, and what its evidence must show. docs/developing/fault-drill.md describes it."""

import os
import secrets
import time

import pytest

from tests.drill import faults, report
from tests.drill.checks import CHECKS
from tests.drill.cluster import Cluster
from tests.drill.director import Director
from tests.drill.evidence import Evidence
from tests.drill.script import FULL, SHORT, Moment, script_for


def by_name(function):
    return function.__name__


@pytest.fixture(scope="module")
def script(request):
    changes, seed = (FULL, secrets.randbelow(10**6)) if request.config.option.full else (SHORT, 1)
    changes = int(os.environ.get("IACPORTAL_TEST_DRILL_CHANGES", changes))
    seed = int(os.environ.get("IACPORTAL_TEST_DRILL_SEED", seed))
    print(f"\nA drill of {changes} changes, with IACPORTAL_TEST_DRILL_SEED={seed}")
    return script_for(changes, seed)


@pytest.fixture(scope="module")
def evidence(script, tmp_path_factory, django_db_blocker):
    evidence, started = Evidence(), time.monotonic()
    cluster = Cluster(tmp_path_factory.mktemp("drill"), evidence.exchanges)
    print(f"Each process logs to {cluster.folder}")
    with cluster.running(), django_db_blocker.unblock():
        director = Director(cluster, script, evidence)
        with cluster.connected():
            director.set_up()
        director.play()
        with cluster.connected():
            report.gather(cluster, evidence)
    print(f"{report.summary(evidence)}\nIt took {time.monotonic() - started:.0f} s")
    return evidence


@pytest.mark.parametrize("check", CHECKS, ids=by_name)
def test_there_are_no(evidence, check):
    assert list(check(evidence)) == []


def test_no_process_ended_by_itself(evidence):
    assert evidence.dead_processes == []


def test_every_change_reached_its_provisioner(script, evidence):
    reached = {change.rpartition(".")[0] for change in evidence.times_of("start")}
    assert reached == {f"{scene.stack}.{scene.number}" for scene in script}


def test_every_fault_happened_and_each_kind_in_mid_apply(script, evidence):
    assert len(evidence.strikes) == sum(scene.fault is not None for scene in script)
    in_mid_apply = {strike.fault for strike in evidence.strikes_in_mid_apply()}
    assert in_mid_apply == set(map(by_name, faults.FAULTS))


def test_a_lost_host_blocks_its_stack_until_people_repair_it(evidence):
    strikes = evidence.strikes_in_mid_apply()
    lost = {each.run for each in strikes if each.fault == "lose_worker_host"}
    assert {evidence.statuses[run] for run in lost} == {"interrupted"}
    assert lost <= {job.run for job in evidence.jobs if job.recovered}


@pytest.mark.parametrize(
    "fault", [each for each in faults.FAULTS if each not in faults.LETHAL], ids=by_name
)
def test_a_running_apply_finishes_and_saves_its_state_despite(script, evidence, fault):
    held = {s.number for s in script if s.fault is fault and s.moment is Moment.MID_APPLY}
    strikes = [each for each in evidence.strikes if int(each.change.split(".")[1]) in held]
    assert strikes
    for strike in strikes:
        assert evidence.statuses[strike.run] == "applied"
        assert evidence.times_of("end")[strike.change] > strike.time
        assert any(strike.change in state.changes for state in evidence.states)
