import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from iacportal.tf.formats import jsontext
from tests.benchmarks.measuring import report, side_by_side
from tests.support.big_plan import aws_plan

TFOPS = Path(sys.executable).with_name("tfops")
# A child's peak starts at its parent's, so a small process stands between it and pytest.
PEAK_KILOBYTES = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@pytest.fixture(autouse=True)
def cached_bytecode(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


@pytest.fixture
def saved(tmp_path_factory):
    def save(content):
        path = tmp_path_factory.mktemp("plan") / "plan.json"
        path.write_bytes(content)
        return path

    return save


def command(*argv):
    return partial(subprocess.run, argv, stdout=subprocess.DEVNULL, check=True)


def review(path):
    return command(TFOPS, "review", path, "--json")


def deletions_around_a_hub(count):
    """Half of the resources are needed by one, which the other half need."""
    needs = {f"t.in{n}": [] for n in range(count // 2)}
    needs |= {"t.hub": list(needs)} | {f"t.out{n}": ["t.hub"] for n in range(count // 2)}
    resources = [{"address": each, "depends_on": needed} for each, needed in needs.items()]
    changes = [{"address": each, "change": {"actions": ["delete"]}} for each in needs]
    state = {"values": {"root_module": {"resources": resources}}}
    return jsontext.encode({"resource_changes": changes, "prior_state": state})


def test_a_review_takes_a_few_times_as_long_as_loading_the_json(saved):
    path = saved(aws_plan(5000))
    load = command(sys.executable, "-c", f"import json; json.load(open({str(path)!r}))")
    reviewed, loaded = side_by_side(review(path), load, rounds=7)
    what = f"review of {path.stat().st_size / 1e6:.1f} MB ({reviewed:.2f} s, load {loaded:.2f} s)"
    report(what, reviewed / loaded, at_most=5, unit="times")


def test_a_review_stays_small_in_memory(saved):
    argv = [sys.executable, "-c", PEAK_KILOBYTES, TFOPS, "review", saved(aws_plan(5000)), "--json"]
    peak = int(subprocess.check_output(argv)) * 1024 / 1e6
    report("peak memory of a review", peak, at_most=250, unit="MB")


@pytest.mark.parametrize("plan", [aws_plan, deletions_around_a_hub])
def test_time_grows_in_step_with_the_changes(saved, plan):
    small, large = side_by_side(review(saved(plan(5000))), review(saved(plan(50_000))), rounds=3)
    report(f"{plan.__name__}, 50,000 against 5,000", large / small, at_most=12, unit="times")


def test_help_starts_at_once():
    [taken] = side_by_side(command(TFOPS, "--help"), rounds=9)
    report("tfops --help", taken, at_most=0.15)
