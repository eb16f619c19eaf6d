"""An account that an administrator has had a way into approves once someone else confirms it."""

from django.db import transaction
from django.db.models import Prefetch, QuerySet

from apps.accounts.models import Opening, Role, User
from apps.accounts.openings import openings_clear, people_behind
from apps.accounts.permissions import require_unscoped
from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, Forbidden, NotFound
from apps.stacks.permissions import Access, people_anywhere_with

_HELPERS_NAMED = 5


def unconfirmed_users() -> QuerySet[User]:
    """Each with its openings."""
    users = User.objects.filter(pk__in=Opening.objects.values("user"), is_active=True)
    return users.prefetch_related(Prefetch("openings", Opening.objects.select_related("by")))


def unconfirmed_ids() -> set[int]:
    return set(Opening.objects.values_list("user", flat=True))


def who_confirms(user: User) -> str:
    """As advice, which names the shell if no approver is left who could."""
    others = people_anywhere_with(Role.APPROVER).filter(openings=None)
    others = others.exclude(pk__in=user.openings.values("by"))
    names = list(others.values_list("username", flat=True)[: _HELPERS_NAMED + 1])
    if not names:
        return (
            "No approver can confirm it, so someone with a shell on the server must run "
            f"“iacportal confirm {user}”."
        )
    *first, last = [*names[:_HELPERS_NAMED], *["another approver"] * (len(names) > _HELPERS_NAMED)]
    return f"Ask {', '.join(first)}{' or ' * bool(first)}{last} to confirm it, under Approvals."


def why_unconfirmed(actor: Actor) -> str:
    """Empty for an account that needs no confirming."""
    openings = Opening.objects.filter(user=actor.user_id)
    # There is usually none, which is far cheaper to learn without the joins.
    if not (opening := openings.exists() and openings.select_related("by", "user").last()):
        return ""
    return (
        f"Your account cannot approve until it is confirmed, because {opening}. "
        f"{who_confirms(opening.user)}"
    )


def require_confirmed(actor: Actor) -> None:
    if why := why_unconfirmed(actor):
        raise Forbidden(why, code="unconfirmed_account")


def require_approver_anywhere(access: Access) -> None:
    require_unscoped(access.actor)
    if not access.can_anywhere(Role.APPROVER):
        raise Forbidden("Only an approver can see and confirm these accounts.")


def why_not_confirm(user: User, behind_actor: set[int]) -> str:
    """`behind_actor` is from `people_behind`."""
    if user.pk in behind_actor:
        return "Nobody confirms their own account."
    if any(opening.by_id in behind_actor for opening in user.openings.all()):
        return "You have had a way into this account, so another approver must confirm it."
    return ""


def account_confirm(*, actor: Actor, user_id: int, opening: int | None = None) -> User:
    """`opening` is the latest that the actor was shown. A newer one may be in other hands."""
    require_approver_anywhere(Access(actor))
    if (user := User.objects.filter(pk=user_id).first()) is None:
        raise NotFound(f"There is no user {user_id}.")
    try:
        with transaction.atomic():
            user = User.objects.select_for_update(no_key=True).get(pk=user_id)
            _require_confirmable(actor, user, opening)
            openings_clear(actor=actor, user=user)
    except Forbidden as refusal:
        details = {"code": refusal.code, "detail": refusal.detail}
        event_record(actor=actor, action="user.confirm_refused", subject=str(user), details=details)
        raise
    return user


def _require_confirmable(actor: Actor, user: User, opening: int | None) -> None:
    if (latest := user.openings.last()) is None:
        raise Conflict("This account needs no confirming.", code="already_confirmed")
    if actor.kind == "service":
        raise Forbidden("Only people can confirm an account.")
    require_confirmed(actor)
    if why := why_not_confirm(user, people_behind(actor)):
        raise Forbidden(why, code="own_account")
    if opening not in (None, latest.pk):
        raise Conflict(
            f"The way into the account {user} was changed or used after you looked. "
            "Ask its owner again, then confirm it.",
            code="opened_again",
        )
