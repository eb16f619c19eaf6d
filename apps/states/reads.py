"""A job's reading of state, on the record once however often its engine asks."""

from django.db import transaction

from apps.audit.services import event_record
from apps.core.actor import WORKER
from apps.runs.models import Job
from apps.stacks.models import Stack
from apps.states.models import StateRead, StateVersion
from apps.states.versions import held_version, versions_of


def read_record(job: Job, stack: Stack, version: StateVersion | None = None) -> None:
    """The event belongs to the stack that was read, whose viewers may not know the reader.

    Without a `version`, it is the one that the backend serves.
    """
    if StateRead.objects.filter(job=job, stack=stack).exists():
        return
    is_own = stack.pk == job.stack_id
    version = version or (held_version(stack) if is_own else versions_of(stack).first())
    with transaction.atomic():
        if version and StateRead.objects.get_or_create(job=job, stack=stack)[1]:
            event_record(
                actor=WORKER,
                action="state.read" if is_own else "state.outputs_read",
                subject=f"state of {stack}",
                stack=stack.slug,
                run_id=job.run_id,
                details={"phase": job.phase, "serial": version.serial, "lineage": version.lineage},
            )
