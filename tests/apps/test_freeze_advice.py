"""A frozen run is told only of the ways past the freeze that it has."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.approvals.freeze_advice import freeze_advice
from apps.approvals.services import apply_request
from apps.console.operations.forms import FORMS
from apps.core.errors import Conflict
from apps.policies.freezes import freeze_once
from apps.repairs.models import StateOperation
from apps.runs.models import Run
from tests.support.runs import approved

Repair = StateOperation.Repair


def advice(stack, kind, *, hours=1, **operation):
    run = Run(stack=stack, kind=kind, ready_at=timezone.now())
    if operation:
        run.state_operation = StateOperation(kind=operation.pop("of"), **operation)
    return freeze_advice(run, timezone.now() + timedelta(hours=hours))


def test_an_emergency_is_advised_for_the_operations_whose_forms_offer_one(stack):
    advised = {kind for kind in FORMS if "emergency" in advice(stack, Run.Kind.STATE, of=kind)}
    assert advised == {kind for kind, form in FORMS.items() if "emergency" in form.base_fields}


@pytest.mark.parametrize(
    ("repair", "is_rescued", "has_emergency"),
    [
        (Repair.RELEASE_LOCK, False, True),
        (Repair.RESTORE_RESCUED, True, True),
        (Repair.SET_ASIDE_RESCUED, True, False),
        (Repair.CONFIRM_STATE, True, False),
    ],
)
def test_giving_up_a_rescued_state_is_no_emergency(stack, repair, is_rescued, has_emergency):
    said = advice(stack, Run.Kind.REPAIR, of=repair, has_rescued_state=is_rescued)
    assert ("emergency" in said) == has_emergency


def test_the_gate_gives_this_advice(cast, stack):
    run = approved(cast, stack)
    end = timezone.now() + timedelta(days=7)
    freeze_once(actor=cast.admin.actor, scope=stack, reason="Audit", starts_at=None, ends_at=end)
    with pytest.raises(Conflict, match="This plan expires first"):
        apply_request(actor=cast.requester.actor, run=run, digest=run.digest)


def test_a_plan_is_not_told_to_wait_beyond_its_lifetime(stack):
    assert advice(stack, Run.Kind.PLAN).startswith("Apply after that, start again as an emergency")
    assert advice(stack, Run.Kind.PLAN, hours=100).startswith("This plan expires first")
