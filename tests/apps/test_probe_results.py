"""A result is shown only for the probe that it is a result of."""

from functools import partial

import pytest

from apps.core.errors import Conflict
from apps.inventory.models import Output
from apps.runs.checks import check_finish
from apps.verification.probes import fingerprint_of, probe_save, spec_or_refusal
from apps.verification.report import Convergence, ProbeResult, Probing, Report
from apps.verification.results import probe_facts
from apps.verification.services import probe_check_request, probe_check_store, verification_record
from tests.support.runs import claim, fail, read, waiting

SHOP = {"name": "Shop", "target": "https://shop.example"}


@pytest.fixture
def save(cast, stack):
    def save(probe=None, **values):
        saving = partial(probe_save, actor=cast.admin.actor, stack=stack)
        return saving(values=SHOP | values, probe_id=probe and probe.pk)

    return save


def result_of(probe, passed=True, *, is_old=False):
    fingerprint = "" if is_old else fingerprint_of(probe, spec_or_refusal(probe))
    return ProbeResult(probe.name, probe.kind, probe.target, passed, "It answered.", 1, fingerprint)


def verified(cast, stack, **probing):
    verification_record(run=waiting(cast, stack), report=Report(Convergence(), Probing(**probing)))


def checking(cast, stack):
    return claim(probe_check_request(actor=cast.requester.actor, stack=stack))


def passed(stack):
    return [probe.passed for probe in probe_facts(stack)]


@pytest.mark.parametrize("is_old", [False, True], ids=["fingerprinted", "older"])
@pytest.mark.parametrize(
    ("edit", "left"),
    [
        ({"target": "https://other.example"}, None),
        ({"expect_status": 204}, None),
        ({"expect_text": "well"}, None),
        ({"verify_tls": False}, None),
        ({"retries": 9}, True),
    ],
)
def test_a_result_lapses_when_what_the_probe_asks_changes(cast, stack, save, edit, left, is_old):
    probe = save()
    verified(cast, stack, results=[result_of(probe, is_old=is_old)])
    assert passed(stack) == [True]
    save(probe, **edit)
    assert passed(stack) == [left]
    assert ("It answered." in read(cast.viewer, "/stacks/web/settings/probes/")) == bool(left)


def test_a_result_lapses_when_an_output_moves_the_target(cast, stack, save):
    Output.objects.create(stack=stack, name="url", sensitive=False, value_json='"http://a.example"')
    verified(cast, stack, results=[result_of(save(target="${output.url}"))])
    assert passed(stack) == [True]
    stack.outputs.update(value_json='"http://b.example"')
    assert passed(stack) == [None]


def test_the_latest_of_applies_and_checks_counts_until_a_destroy(cast, stack, save):
    probe = save()
    verified(cast, stack, results=[result_of(probe, False)])
    found = Probing(results=[result_of(probe)])
    check_finish(checking(cast, stack), partial(probe_check_store, probing=found))
    assert passed(stack) == [True]
    verified(cast, stack, results=[result_of(probe, False)])
    broken = fail(checking(cast, stack), "The disk is full.")
    assert passed(stack) == [False]
    assert "The probes did not finish The disk is full." in read(cast.viewer, f"/runs/{broken.pk}/")
    verified(cast, stack, skipped_after_destroy=True)
    assert passed(stack) == [None]


def test_a_stack_without_probes_has_none_to_run(cast, stack):
    with pytest.raises(Conflict, match="has no probes"):
        checking(cast, stack)
