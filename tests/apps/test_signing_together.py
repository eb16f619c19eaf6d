"""Plans that are signed together share their reads, and are still judged one by one."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals.batches import Signature, batch_approve
from apps.audit.models import Event
from apps.audit.services import chain_first_break
from apps.core.actor import SERVER_SHELL
from apps.policies.models import Exemption
from apps.runs.models import Run
from apps.stacks.models import Stack, Variable
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stack_set_archived, stack_update
from apps.stacks.services.variable_sets import variable_set_create
from apps.stacks.services.variables import variable_put
from tests.support.cast import make_user
from tests.support.fleets import let, make_stacks
from tests.support.runs import planning, waiting
from tests.support.signing import RISK, fleet_of_plans
from tests.support.states import output, state_file, store_state


def sign(user, plans):
    signatures = [Signature(plan.pk, plan.digest, [RISK.rule]) for plan in plans]
    outcomes = batch_approve(
        access=Access(user.actor), plans=Run.objects.all(), signatures=signatures, reason="Fine."
    )
    return [each.refusal and each.refusal.detail for each in outcomes]


@pytest.fixture
def plans(cast, repository):
    return fleet_of_plans(cast, repository, 8, upstreams=9)


def test_a_further_plan_costs_little_more_than_its_writes(cast, repository):
    plans = fleet_of_plans(cast, repository, 6, upstreams=2)

    def queries(user, some):
        with CaptureQueriesContext(connection) as made:
            assert not any(sign(user, some))
        return len(made)

    one, five = queries(cast.approver1, plans[:1]), queries(cast.approver1, plans[1:])
    assert one <= 40
    # Whether the account is confirmed, the decision, and five for the audit event.
    assert five - one <= 4 * 7
    # Then also a look for a job, the status, its transition and their event.
    assert queries(cast.approver2, plans[1:]) - queries(cast.approver2, plans[:1]) <= 4 * 15


def test_each_plan_goes_stale_by_what_it_alone_rests_on(cast, plans):
    varied, tagged, exempted, moved, archived, downstream, _, _ = (p.stack for p in plans)
    variable_put(actor=SERVER_SHELL, owner=varied, name="own_0", value="another")
    extra = variable_set_create(actor=SERVER_SHELL, environment=cast.prod, name="x", tag="pci")
    variable_put(actor=SERVER_SHELL, owner=extra, name="more", value="1")
    stack_update(actor=SERVER_SHELL, stack=tagged, tags=["pci"])
    Exemption.objects.create(stack=exempted, expires_at=timezone.now() + timedelta(days=1))
    store_state(plans[3], state_file())
    stack_set_archived(actor=SERVER_SHELL, stack=archived, archived=True)
    upstream = Stack.objects.get(downstreams=downstream, slug__gt="base-0")
    store_state(upstream.runs.get(), state_file(2, outputs={"subnet_0": output("other")}))
    newer = planning(cast, plans[6].stack).run
    Run.objects.filter(pk=newer.pk).update(ready_at=timezone.now())

    *refusals, last = sign(cast.approver1, plans)
    causes = ("variables", "variables", "exemption", "state", "archived", "upstream", "newer")
    for cause, refusal in zip(causes, refusals, strict=True):
        assert cause in refusal
    assert last is None
    assert moved.runs.get().status == "stale"
    assert Event.objects.filter(action="run.stale", actor_name="portal").count() == 7
    assert Event.objects.filter(action="approval.refused").count() == 7
    assert chain_first_break() is None


def test_roles_and_quorums_are_each_stack_s_own(cast, repository):
    stacks = [*make_stacks(cast.dev, repository, "a"), *make_stacks(cast.prod, repository, "b c")]
    plans, someone = [waiting(cast, stack) for stack in stacks], make_user("someone", Role.VIEWER)
    let(someone, *stacks[:2], role=Role.APPROVER)

    assert sign(someone, [*plans, plans[1]]) == [
        None,
        None,
        "This needs the approver role on c.",
        "You have already approved this run.",
    ]
    statuses = Run.objects.order_by("pk").values_list("status", flat=True)
    assert list(statuses) == ["approved", "needs_approval", "needs_approval"]


def test_a_plan_whose_inputs_do_not_decrypt_holds_up_no_other(cast, plans):
    with connection.cursor() as cursor:
        update = f"UPDATE {Variable._meta.db_table} SET value = 'altered' WHERE stack_id = %s"
        cursor.execute(update, [plans[1].stack_id])

    first, second, third = sign(cast.approver1, plans[:3])
    assert (first, third) == (None, None)
    assert "does not decrypt" in second
    assert Event.objects.filter(action="approval.given").count() == 2
