"""A stack's jobs may read the non-sensitive outputs of its declared upstreams."""

from graphlib import CycleError, TopologicalSorter

from django.db import transaction

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.core.errors import Invalid
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stack_lock_as, stack_record


@transaction.atomic
def dependency_add(*, actor: Actor, stack: Stack, upstream: Stack) -> None:
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    Access(actor).require(Role.VIEWER, upstream)
    if stack.upstreams.contains(upstream):
        return
    # Recording first takes the audit lock, so two edges cannot close a cycle unseen.
    details = {"upstream": upstream.slug}
    stack_record(actor=actor, action="dependency.added", stack=stack, details=details)
    stack.upstreams.add(upstream)
    graph: TopologicalSorter[str] = TopologicalSorter()
    edges = Stack.objects.filter(upstreams__isnull=False).values_list("slug", "upstreams__slug")
    for reader, source in edges:
        graph.add(reader, source)
    try:
        graph.prepare()
    except CycleError as error:
        cycle = " → ".join(error.args[1])
        raise Invalid(f"This would make a cycle: {cycle}.", field="upstream") from None


@transaction.atomic
def dependency_remove(*, actor: Actor, stack: Stack, upstream: Stack) -> None:
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    if stack.upstreams.contains(upstream):
        stack.upstreams.remove(upstream)
        details = {"upstream": upstream.slug}
        stack_record(actor=actor, action="dependency.removed", stack=stack, details=details)
