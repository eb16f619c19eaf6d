"""Why a button is disabled, in the words that its service would refuse with. Empty if it is not."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from apps.accounts.models import Role
from apps.core.errors import PortalError
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import require_not_archived

P = ParamSpec("P")


def refusal_of(check: Callable[P, None]) -> Callable[P, str]:
    @wraps(check)
    def explain(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            check(*args, **kwargs)
        except PortalError as refusal:
            return refusal.detail
        return ""

    return explain


@refusal_of
def why_not_plan(access: Access, stack: Stack) -> None:
    access.require(Role.OPERATOR, stack)
    require_not_archived(stack)
