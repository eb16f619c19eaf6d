"""Marking a variable secret hides it in what earlier runs stored."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from apps.core.actor import SERVER_SHELL as SHELL
from apps.inventory.services import inventory_replace
from apps.pipelines.steps.masking import JobMasking
from apps.pipelines.steps.root import RootModule
from apps.pipelines.worker.database import DatabasePortal
from apps.pipelines.worker.reporter import Reporter
from apps.remasking.flagging import flagged_stacks_remask
from apps.runs.models import Run
from apps.stacks.masking import memory_of
from apps.stacks.models import MaskingRecord
from apps.stacks.services.variable_sets import variable_set_create
from apps.stacks.services.variables import variable_put
from apps.states.versions import readable_outputs, withheld_outputs
from iacportal.sandbox import Workdir
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.flow.origins import ITEMS, Secrecy, holding, leaf
from iacportal.tf.masking.remasking import remasked_rows
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.diff import diff_attributes
from tests.support import incidents
from tests.support.runs import (
    change,
    finish_plan,
    plan_of,
    planned,
    planning,
    read,
    reviewed,
    waiting,
)
from tests.support.states import output, state_file, store_state

VALUE = 'made-up "value" 7c1d'
TRACE = "7c1d"


@pytest.fixture
def mark(django_capture_on_commit_callbacks):
    def put(owner, value=VALUE):
        with django_capture_on_commit_callbacks(execute=True):
            variable_put(actor=SHELL, owner=owner, name="pw", value=value, secret=True)

    return put


def stored(run):
    run = Run.objects.get(pk=run.pk)
    return json.dumps(
        [
            run.error,
            *run.changes.values_list("address", "diff_json", "search_text"),
            *run.findings.values_list("address", "message", "snippet"),
            *run.log_chunks.values_list("text"),
        ]
    )


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_value_leaves_diffs_findings_and_logs(cast, stack, mark, is_shared):
    owner = stack
    if is_shared:
        owner = variable_set_create(actor=SHELL, environment=stack.environment, name="common")
    variable_put(actor=SHELL, owner=owner, name="pw", value=VALUE)
    before = {"script": "a\nlogin old\nb", "settings": '{"a": 1}', "size": "small"}
    after = {"script": f"a\nlogin {VALUE}\nb", "settings": json.dumps({"a": VALUE}), "size": "big"}
    run = waiting(
        cast,
        stack,
        [change(f"thing.a[{json.dumps(VALUE)}]", "update", before, after)],
        findings=[Finding("taint", "notice", "", f"It has {VALUE}.")],
    )
    run.log_chunks.create(text=f"id = {VALUE}\n")
    assert TRACE in read(cast.requester, f"/runs/{run.pk}/")

    mark(owner)

    page = read(cast.requester, f"/runs/{run.pk}/")
    assert TRACE not in page + stored(run)
    assert "login (sensitive)" in page
    assert '"big"' in page


def test_a_shared_card_does_not_keep_the_start_of_the_value(cast, stack, mark):
    value = TRACE + "-long" * 30
    entries = (planned(f"thing.a[{n}]", "update", {"x": "old"}, {"x": value}) for n in range(2))
    run = reviewed(cast, stack, plan_of(*entries))
    listed = waiting(cast, stack, [change("thing.b", "update", {"x": [value]}, {"x": [value, 1]})])

    mark(stack, value)

    assert TRACE not in stored(run) + stored(listed)


def test_the_value_leaves_outputs_resources_and_drift(cast, stack, mark):
    incidents.checked(cast, stack, incidents.changed("thing.a", {"x": VALUE}, {"x": "other"}))
    thing = {"type": "thing", "name": "a", "instances": [{"attributes": {"id": f"id-{VALUE}"}}]}
    content = state_file(outputs={"a": output(VALUE), "b": output("open")}, resources=[thing])
    store_state(waiting(cast, stack), content)
    inventory_replace(stack=stack, state=parse_state(content), scrubber=Scrubber())
    assert TRACE in stack.incidents.get().evidence_json

    mark(stack)

    assert list(stack.outputs.values_list("value_json", flat=True)) == ['"(sensitive)"', '"open"']
    assert stack.resources.get().provider_id == "id-(sensitive)"
    assert TRACE not in stack.incidents.get().evidence_json
    assert list(parse_state(readable_outputs(stack)).outputs) == ["b"]
    assert withheld_outputs(stack) == {"a"}


def test_a_secret_that_is_a_word_of_the_format_leaves_the_diff_whole(cast, stack, mark):
    run = waiting(cast, stack, [change("thing.a", "update", {"x": "old"}, {"x": "update"})])
    mark(stack, "update")
    diff = run.changes.get().diff
    assert (diff.action, diff.rows[0].op, diff.rows[0].after) == ("update", "update", "(sensitive)")


def test_what_a_running_job_stores_is_masked_once_it_has_ended(cast, stack, mark):
    job = planning(cast, stack)
    mark(stack)
    run = finish_plan(job, [change("thing.a", after={"x": VALUE})])
    assert TRACE in stored(run)

    flagged_stacks_remask()

    assert TRACE not in stored(run)
    assert not MaskingRecord.objects.get(stack=stack).is_behind


def masking_in(job, folder):
    (root := folder / job.stack.path).mkdir(parents=True, exist_ok=True)
    (root / "main.tf").write_text('resource "thing" "a" { x = base64gzip(var.pw) }')
    portal = DatabasePortal(job, Reporter(job))
    masking = JobMasking(portal.spec, portal, Scrubber())
    masking.follow(RootModule(Workdir(folder), portal.spec.stack))
    return masking


def test_a_run_whose_bundle_is_gone_is_masked_by_the_next_plans_code(cast, stack, mark, tmp_path):
    variable_put(actor=SHELL, owner=stack, name="pw", value=VALUE)
    run = waiting(cast, stack, [change("thing.a", after={"x": "H4sI-packed", "size": "big"})])
    mark(stack)

    job = planning(cast, stack)
    masking_in(job, tmp_path).mark_plan(parse_plan(plan_of()))
    finish_plan(job)
    flagged_stacks_remask()

    assert "H4sI-packed" not in stored(run)
    assert "big" in stored(run)


def test_a_job_that_outlasts_an_unmarking_does_not_bring_the_secret_back(
    cast, stack, mark, tmp_path, django_capture_on_commit_callbacks
):
    mark(stack)
    job = planning(cast, stack)
    masking = masking_in(job, tmp_path)
    with django_capture_on_commit_callbacks(execute=True):
        variable_put(actor=SHELL, owner=stack, name="pw", value=VALUE, secret=False)

    values = {"x": "H4sI-packed"}
    masking.mark_plan(parse_plan(plan_of(planned("thing.a", "no-op", values, values))))
    finish_plan(job)
    flagged_stacks_remask()

    assert (memory_of(stack).values, memory_of(stack).places) == ([], {})


def test_stored_rows_are_hidden_by_their_place_in_the_code():
    computed = leaf(Secrecy.COMPUTED, ["written"])
    origin = holding({"a": computed, "b": holding({ITEMS: computed}), "c": leaf(Secrecy.VERBATIM)})
    values = {"a": {"key": "x\ny"}, "b": ["zq", "written"], "c": "earlier", "d": "open"}
    rows = remasked_rows(diff_attributes(None, values, Scrubber()), origin, Scrubber())
    assert [(row.key, row.after) for row in rows] == [
        ("a", "(sensitive)"),
        ("b", None),
        ("[0]", "(sensitive)"),
        ("[1]", '"written"'),
        ("c", "(sensitive)"),
        ("d", '"open"'),
    ]


def test_the_upgrade_has_the_scheduler_mask_what_was_stored_before(cast, stack):
    run = waiting(cast, stack, [change("thing.a", after={"x": VALUE})])
    stack.variables.create(name="pw", value=VALUE, secret=True)

    import_module("apps.plans.migrations.0004_remask_earlier_runs").flag_stacks(apps, None)
    flagged_stacks_remask()

    assert TRACE not in stored(run)
