"""Which of a first stack's runs vouch for their code."""

import msgspec
import pytest

from apps.promotions import history
from apps.verification.models import Probe, ProbeCheck
from apps.verification.report import ProbeResult, Probing
from tests.support.fleets import make_stacks
from tests.support.promotions import applied, promote, unchanged
from tests.support.runs import waiting


@pytest.fixture
def dev(cast, stack, repository):
    (dev,) = make_stacks(cast.dev, repository, "dev")
    promote(stack, dev)
    return dev


def tried(stack):
    attempts = history.history_of(stack).attempts
    return [(each.watched["modules/app"], each.is_verified) for each in reversed(attempts)]


def test_only_a_verified_apply_of_the_whole_code_vouches_for_it(cast, dev):
    applied(cast, dev, "good")
    applied(cast, dev, "unsettled", "failed")
    applied(cast, dev, "unverified", None)
    applied(cast, dev, "broken", None, status="failed")
    applied(cast, dev, "targeted", targets=["a.b"])
    applied(cast, dev, "refreshed", mode="refresh_only")
    unchanged(cast, dev, "refreshed", mode="refresh_only")
    unchanged(cast, dev, "idle")
    waiting(cast, dev)

    doubted = [(code, False) for code in ("unsettled", "unverified", "broken")]
    assert tried(dev) == [("good", True), *doubted, ("idle", True)]


def test_a_plan_without_changes_does_not_make_up_for_failed_probes(cast, dev):
    Probe.objects.create(stack=dev, name="home", target="https://shop.example.com")
    applied(cast, dev, "new", "failed")
    unchanged(cast, dev, "new")

    def probes_find(*, passed):
        probing = Probing(results=[ProbeResult("home", "http", "", passed, "")])
        content = msgspec.to_builtins(probing)
        ProbeCheck.objects.create(run=waiting(cast, dev), stack=dev, content=content)
        return tried(dev)[-1]

    assert tried(dev)[-1] == probes_find(passed=False) == ("new", False)
    assert probes_find(passed=True) == ("new", True)


def test_nothing_from_before_a_destroy_counts(cast, dev):
    applied(cast, dev, "old")
    applied(cast, dev, "old", mode="destroy")
    assert (tried(dev), history.history_of(dev).was_destroyed) == ([], True)

    applied(cast, dev, "rebuilt")
    assert tried(dev) == [("rebuilt", True)]


def test_a_failure_is_not_forgotten_behind_many_idle_plans(cast, dev, monkeypatch):
    monkeypatch.setattr(history, "REACH", 1)
    Probe.objects.create(stack=dev, name="home", target="https://shop.example.com")
    applied(cast, dev, "new", "failed")
    unchanged(cast, dev, "new")
    unchanged(cast, dev, "new")

    assert tried(dev) == [("new", False)] * 2
