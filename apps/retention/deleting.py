"""Deleting a stack that never had state. Its events stay in the audit log."""

from functools import partial

from django.db import transaction

from apps.accounts.models import Role
from apps.approvals.models import Decision
from apps.core.actor import Actor
from apps.core.errors import Conflict, NotFound
from apps.doctor.models import Health
from apps.githosts.models import PullRequest
from apps.githosts.previews import report_due
from apps.plans.bundles import Bundle, bundle_delete
from apps.plans.models import SealedPlan
from apps.retention.traces import trace_of_state
from apps.runs.models import Job
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stack_record
from apps.states.models import StateVersion


def deletion_refusal(access: Access, stack: Stack) -> Conflict | None:
    if trace := trace_of_state(stack):
        return Conflict(f"{stack} cannot be deleted. {trace}", code="has_state")
    if running := stack.jobs.filter(state=Job.State.RUNNING).first():
        return Conflict(
            f"Run {running.run_id} of {stack} is working. Cancel it, or wait for its end.",
            code="busy",
        )
    if readers := list(stack.downstreams.all()):
        return Conflict(
            f"{stack} is an upstream of {_named(access, readers)}. An administrator of each must "
            "first remove that dependency, or delete that stack.",
            code="has_downstreams",
        )
    if followers := list(stack.promoted_to.all()):
        return Conflict(
            f"{stack} goes before {_named(access, followers)}. An administrator of each must first "
            "change what it is promoted from, or delete that stack.",
            code="goes_first",
        )
    return None


def _named(access: Access, stacks: list[Stack]) -> str:
    names = [each.slug for each in stacks if access.can(Role.VIEWER, each)]
    return ", ".join(names + ["stacks that you cannot see"] * (len(names) < len(stacks)))


@transaction.atomic
def stack_delete(*, actor: Actor, stack: Stack) -> None:
    # Stronger than `stack_lock`: nothing can come to refer to the row meanwhile.
    if not Stack.objects.select_for_update().filter(pk=stack.pk):
        raise NotFound(f"{stack} has been deleted.")
    access = Access(actor)
    access.require(Role.ADMIN, stack)
    if refusal := deletion_refusal(access, stack):
        raise refusal
    details = {
        "environment": stack.environment.slug,
        "repository": stack.repository.name,
        "path": stack.path,
        "workspace": stack.workspace,
        "runs": stack.runs.count(),
        "variables": list(stack.variables.values_list("name", flat=True)),
        "roles": [str(grant) for grant in stack.grants.all()],
    }
    for plan in SealedPlan.objects.filter(run__stack=stack).exclude(bundle_name=""):
        bundle = Bundle(plan.bundle_name, plan.wrapped_key, sha256="")
        transaction.on_commit(partial(bundle_delete, bundle))
    for request in PullRequest.objects.filter(stacks=stack, is_open=True):
        report_due(request)
    # The rows that protect it and can exist without state. Any other stops the deletion.
    Decision.objects.filter(run__stack=stack).delete()
    Health.objects.filter(stack=stack).delete()
    StateVersion.objects.filter(stack=stack).delete()
    stack.jobs.all().delete()
    stack.runs.all().delete()
    Stack.objects.filter(pk=stack.pk).delete()
    stack_record(actor=actor, action="stack.deleted", stack=stack, details=details)
