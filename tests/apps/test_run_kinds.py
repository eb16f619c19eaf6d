"""No kind of run lacks its record, its jobs or its pages."""

import re
from pathlib import Path

import pytest
from django.template.loader import get_template

from apps.console.shared.badges import icon
from apps.pipelines.worker.specs import TASKS
from apps.runs.kinds import TRAITS, Kind
from apps.runs.models import Job, Run


def test_each_kind_has_one_record():
    assert list(TRAITS) == list(Kind)
    assert len({traits.noun for traits in TRAITS.values()}) == len(Kind)


@pytest.mark.parametrize("kind", Kind)
def test_its_name_fits_and_its_icon_and_templates_exist(kind):
    traits = TRAITS[kind]
    Run._meta.get_field("kind").clean(kind.value, None)
    assert "<svg" in icon(traits.icon)
    assert get_template(traits.report).template.source
    assert get_template(traits.ended).template.source


@pytest.mark.parametrize("kind", Kind)
def test_it_has_a_job_for_each_phase_that_it_reaches(kind):
    traits = TRAITS[kind]
    reached = {
        # With nothing to seal, a run goes straight to its approvers.
        Job.Phase.PLAN: traits.has_bundle or not traits.is_approved,
        Job.Phase.APPLY: traits.is_approved,
    }
    assert {phase: (kind, phase) in TASKS for phase in Job.Phase} == reached


@pytest.mark.parametrize("traits", TRAITS.values(), ids=TRAITS)
def test_its_record_does_not_contradict_itself(traits):
    assert traits.has_bundle == (traits.applies_plan or traits.is_rehearsed)
    assert traits.is_approved or not traits.has_bundle
    assert not (traits.is_approved and (traits.is_check or traits.is_untrusted))
    assert traits.is_check or not traits.gives_way


def test_no_code_or_template_compares_a_runs_kind():
    """A new kind would be missed there. Ask `run.traits` instead."""
    root = Path(__file__).parents[2]
    files = [*root.glob("apps/**/*.py"), *root.glob("templates/**/*.html")]
    comparison = re.compile(r"run\.kind (==|!=|in|not in) ")
    assert files
    assert [path for path in files if comparison.search(path.read_text())] == []
