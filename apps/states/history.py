"""A stack's versions: their list, who wrote each, and the record of who has read them."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from apps.audit.services import event_record
from apps.core.actor import WORKER, Actor
from apps.core.errors import Conflict, NotFound
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.states.models import StateRead, StateVersion
from apps.states.versions import held_version, versions_of


def history_of(stack: Stack) -> QuerySet[StateVersion]:
    """Adds `previous_id`, `previous_pruned_at`, `lineage_changed` and `written_outside`."""
    earlier = versions_of(stack).filter(pk__lt=OuterRef("pk"))
    return (
        versions_of(stack)
        .select_related("run")
        .annotate(
            previous_id=Subquery(earlier.values("pk")[:1]),
            previous_pruned_at=Subquery(earlier.values("pruned_at")[:1]),
            lineage_changed=~Q(
                lineage=Coalesce(Subquery(earlier.values("lineage")[:1]), "lineage")
            ),
            written_outside=written_outside(),
        )
    )


def version_get(stack: Stack, version_id: int | None) -> StateVersion:
    """The newest, unless one is named. One that was pruned is refused."""
    versions = versions_of(stack)
    if version := (versions if version_id is None else versions.filter(pk=version_id)).first():
        version.require_content()
        return version
    if version_id is None:
        raise Conflict(
            f"The portal has no state of {stack} yet. Its first apply will store one.",
            code="no_state",
        )
    raise NotFound(f"The state of {stack} has no version with the ID {version_id}.")


def state_export(*, actor: Actor, slug: str, serial: int | None = None) -> bytes:
    """The exact bytes of the newest version, or of the newest with that serial."""
    if (stack := Stack.objects.filter(slug=slug).first()) is None:
        raise NotFound(f"There is no stack named {slug}.")
    newest = version_get(stack, None)
    version = newest if serial is None else versions_of(stack).filter(serial=serial).first()
    if version is None:
        raise NotFound(
            f"The state of {stack} has no version with serial {serial}. The newest has "
            f"{newest.serial}, and the stack's State tab lists them all."
        )
    content = version.read()
    access_record(actor=actor, action="state.exported", stack=stack, version=version)
    return content


def access_record(*, actor: Actor, action: str, stack: Stack, **versions: StateVersion) -> None:
    details = {
        name: {"id": version.pk, "serial": version.serial, "lineage": version.lineage}
        for name, version in versions.items()
    }
    subject = f"state of {stack}"
    event_record(actor=actor, action=action, subject=subject, stack=stack.slug, details=details)


def read_record(job: Job, stack: Stack, version: StateVersion | None = None) -> None:
    """The event belongs to the stack that was read, whose viewers may not know the reader.

    It is recorded once for a job. Without a `version`, it is the one that the backend serves.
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


def written_outside() -> Q:
    """A condition on versions. A snapshot that a run took before it applied is what it found."""
    started = Job.objects.filter(apply_started_at__lte=OuterRef("created_at"))
    seen_since = StateVersion.objects.filter(
        stack=OuterRef("stack"),
        created_at__gte=OuterRef("apply_started_at"),
        pk__lt=OuterRef(OuterRef("pk")),
    )
    # Its worker died, or could not read the backend, so the next run is the first to see its state.
    never_read_back = started.filter(
        Q(exit_code=0) | Q(state=Job.State.INTERRUPTED),
        ~Exists(seen_since),
        ~Exists(StateVersion.objects.filter(run=OuterRef("run"))),
        stack=OuterRef("stack"),
        run__kind=Run.Kind.PLAN,
    )
    return Q(
        ~Exists(started.filter(run=OuterRef("run"))), ~Exists(never_read_back), is_snapshot=True
    )


def outside_writes() -> QuerySet[StateVersion]:
    """A stack's first version is what it came to the portal with, and does not count."""
    earlier = StateVersion.objects.filter(stack=OuterRef("stack"), pk__lt=OuterRef("pk"))
    return StateVersion.objects.filter(written_outside(), Exists(earlier))
