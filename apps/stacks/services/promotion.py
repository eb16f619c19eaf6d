"""A stack's `promoted_from`: the stack that gets a change to their shared code first."""

from apps.accounts.models import Role
from apps.core.errors import Invalid
from apps.stacks.models import Stack
from apps.stacks.permissions import Access, no_such_stack

# In place of its name. Sent back, it leaves the setting as it is.
UNSEEN_STACK = "(a stack that you cannot see)"

_FIELD = "promoted_from"


def first_stack_shown(access: Access, stack: Stack) -> str | None:
    if (first := stack.promoted_from) is None:
        return None
    return first.slug if access.can(Role.VIEWER, first) else UNSEEN_STACK


def first_stack_named(access: Access, stack: Stack, name: str | None) -> Stack | None:
    if not (name := (name or "").strip()):
        return None
    if name == first_stack_shown(access, stack):
        return stack.promoted_from
    if name == stack.slug:
        raise Invalid("A stack cannot be promoted from itself.", field=_FIELD)
    if "\0" in name or (first := access.stacks().filter(slug=name).first()) is None:
        raise Invalid(no_such_stack(name).detail, field=_FIELD)
    if first.archived_at:
        raise Invalid(f"{first} is archived, so it applies nothing. Choose another.", field=_FIELD)
    return first


def require_no_loop(access: Access, stack: Stack) -> None:
    """After the change is recorded: the audit lock keeps two changes from closing one unseen."""
    chain = [Stack.objects.get(pk=stack.pk)]
    while first := chain[-1].promoted_from:
        if first in chain:
            order = [first, *reversed(chain)]
            names = (each.slug if access.can(Role.VIEWER, each) else UNSEEN_STACK for each in order)
            raise Invalid(f"This would make a loop: {' → '.join(names)}.", field=_FIELD)
        chain.append(first)
