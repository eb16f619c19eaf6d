from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from apps.accounts.models import User
from apps.console.shared.shell import Shell
from apps.stacks.permissions import Access


class ConsoleRequest(HttpRequest):
    """A signed-in person's request, as the middleware hands it to a page."""

    access: Access
    shell: Shell
    user: User
    htmx: HtmxDetails
