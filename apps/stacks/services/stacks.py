from collections.abc import Mapping, Sequence
from typing import Unpack

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Role
from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound
from apps.stacks.models import RESERVED_SLUGS, Environment, Repository, Stack, Tag
from apps.stacks.permissions import Access
from apps.stacks.services.commands import COMMAND_SETTINGS, commands_counted
from apps.stacks.services.promotion import require_no_loop
from apps.stacks.services.stack_edits import Editor, StackEdit, StackSettings
from apps.stacks.services.tags import masking_follow


def stack_lock(stack_id: int) -> Stack:
    """Every write to a stack or its runs, state and approvals starts here, so none can race."""
    return _row_of(stacks_locked(), stack_id)


def stack_hold(stack_id: int) -> None:
    """The same lock, for a caller that does not read the stack."""
    _row_of(stacks_locked().select_related(None).only("pk"), stack_id)


def _row_of(stacks: QuerySet[Stack], stack_id: int) -> Stack:
    try:
        return stacks.get(pk=stack_id)
    except Stack.DoesNotExist:
        raise NotFound("The stack has been deleted.") from None


def stacks_locked() -> QuerySet[Stack]:
    """By ID, so that two who lock several cannot deadlock."""
    locking = Stack.objects.select_for_update(of=["self"], no_key=True)
    return locking.select_related("environment", "repository").order_by("pk")


def stack_lock_as(*, actor: Actor, role: Role, stack: Stack) -> Stack:
    locked = stack_lock(stack.pk)
    Access(actor).require(role, locked)
    return locked


def stack_record(
    *, actor: Actor, action: str, stack: Stack, details: Mapping[str, object] | None = None
) -> None:
    event_record(actor=actor, action=action, subject=stack.slug, stack=stack.slug, details=details)


@transaction.atomic
def stack_create(
    *, actor: Actor, slug: str, environment: Environment, **values: Unpack[StackSettings]
) -> Stack:
    access = Access(actor)
    access.require(Role.ADMIN, environment)
    require_repository_usable(access, values)
    if slug in RESERVED_SLUGS:
        raise Invalid(f"The name {slug} is reserved. Choose another.", field="slug")
    blank = Stack(slug=slug, environment=environment)
    edit = Editor(access, [blank]).edit(blank, values)
    _store(edit)
    stack, details = edit.new, {"environment": environment.slug, **edit.described}
    details |= {name: commands_counted(getattr(stack, name)) for name in COMMAND_SETTINGS}
    stack_record(actor=actor, action="stack.created", stack=stack, details=details)
    return stack


@transaction.atomic
def stack_update(*, actor: Actor, stack: Stack, **values: Unpack[StackSettings]) -> Stack:
    stack, access = stack_lock(stack.pk), Access(actor)
    access.require(Role.ADMIN, stack)
    require_repository_usable(access, values)
    edit = Editor(access, [stack]).edit(stack, values)
    edits_save(actor=actor, edits=[edit])
    if "promoted_from" in edit.changes:
        require_no_loop(access, edit.new)
    return edit.new


def edits_save(*, actor: Actor, edits: Sequence[StackEdit]) -> None:
    """The caller has locked the stacks, and checked the actor's role on each."""
    changing = [edit for edit in edits if edit.changes]
    for edit in changing:
        _store(edit)
        masking_follow(edit.new, gained=edit.gained, lost=edit.lost)
    # Last, since row locks come before the audit chain's.
    for edit in changing:
        details = edit.audited_changes
        stack_record(actor=actor, action="stack.changed", stack=edit.new, details=details)


@transaction.atomic
def stack_set_archived(*, actor: Actor, stack: Stack, archived: bool) -> Stack:
    """An archived stack keeps its state and history, and takes no plans or applies."""
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    if archived != bool(stack.archived_at):
        stack.archived_at = timezone.now() if archived else None
        stack.save(update_fields=["archived_at"])
        action = "stack.archived" if archived else "stack.restored"
        stack_record(actor=actor, action=action, stack=stack)
    return stack


def require_not_archived(stack: Stack) -> None:
    if stack.archived_at:
        raise Conflict(
            f"{stack} is archived. Its administrator can restore it in its settings.",
            code="archived",
        )


def repositories_usable(access: Access) -> QuerySet[Repository]:
    """A stack's jobs read its repository with the stored credential, and show what they find."""
    if access.is_portal_admin:
        return Repository.objects.all()
    usable = Q(pk__in=access.stacks(Role.ADMIN).values("repository"))
    if access.environments(Role.ADMIN).exists():
        # One that is read as a GitHub App is private, though it stores no credential.
        without_app = Repository.objects.exclude(connection__app_id__gt="")
        # The credentials are encrypted, so the database cannot tell which are empty.
        usable |= Q(pk__in=[each.pk for each in without_app if not each.access])
    return Repository.objects.filter(usable)


def require_repository_usable(access: Access, values: StackSettings) -> None:
    repository = values.get("repository")
    if repository and not repositories_usable(access).contains(repository):
        raise Forbidden(
            "None of the stacks that you administer uses this repository. "
            "Ask an administrator of the whole portal to choose it."
        )


def _store(edit: StackEdit) -> None:
    edit.new.save()
    if edit.tags != edit.old_tags:
        edit.new.tags.set(Tag.objects.get_or_create(name=name)[0] for name in edit.tags)
