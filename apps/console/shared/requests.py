from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import cached_property
from django_htmx.middleware import HtmxDetails

from apps.accounts.models import Role, User
from apps.approvals.confirming import why_unconfirmed
from apps.approvals.selectors import count_to_approve
from apps.githosts.models import Connection
from apps.runs.models import Job
from apps.stacks.permissions import Access


class Shell:
    """What pages show around their own content. Templates find it in `request.shell`.

    Each part is read when a page first shows it.
    """

    # They are back at a form that they sent after their sign-in had ended.
    has_unsent_form = False

    def __init__(self, access: Access) -> None:
        self._access = access

    @cached_property
    def approvals_waiting(self) -> int:
        return count_to_approve(self._access)

    @property
    def sandbox_is_off(self) -> bool:
        return settings.SANDBOX == "none" or not self._latest_claim[0]

    @property
    def network_is_shared(self) -> bool:
        return settings.SANDBOX_NETWORK == "shared" or self._latest_claim[1]

    @cached_property
    def _latest_claim(self) -> tuple[bool, bool]:
        """Workers have settings of their own, so the latest job's word counts too."""
        # Sorting every job by claim time would scan the table on each page.
        recent = Job.objects.exclude(claimed_at=None).order_by("-pk")
        claims = recent.values_list("claimed_at", "sandboxed", "shared_network")[:20]
        return max(claims)[1:] if claims else (True, False)

    @property
    def demo_sandbox(self) -> str:
        return str(settings.DEMO_SANDBOX)

    @cached_property
    def has_git_host(self) -> bool:
        return Connection.objects.exists()

    @cached_property
    def why_unconfirmed(self) -> str:
        """Why this approver cannot approve yet, if that is so."""
        is_approver = self._access.can_anywhere(Role.APPROVER)
        return why_unconfirmed(self._access.actor) if is_approver else ""


class ConsoleRequest(HttpRequest):
    """A signed-in person's request, as the middleware hands it to a page."""

    access: Access
    shell: Shell
    user: User
    htmx: HtmxDetails
