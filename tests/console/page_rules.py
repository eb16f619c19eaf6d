"""Two rules for every page and API call, checked at each query of each console test."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.handlers.base import BaseHandler
from django.db import connection
from django.template.base import FilterExpression
from django.template.library import InclusionNode, SimpleNode

_CALLERS_OF_TAGS = {
    each.__code__ for each in (FilterExpression.resolve, SimpleNode.render, InclusionNode.render)
}
# The only functions under which a GET writes.
_MAY_WRITE = {
    "apps.accounts.tokens._use_record",
    # Reading state is itself audited.
    "apps.states.history.access_record",
    "apps.states.history.read_record",
    # Made once, by whoever needs them first, and the same for everyone after that.
    "apps.audit.signing._key_create",
    "apps.receipts.services.receipt_issue",
}
# The provider sends the browser back with a GET, which signs the person in.
_MAY_WRITE_AT = {"sign-on-callback"}


@contextmanager
def broken_rules() -> Iterator[set[str]]:
    """Collects them instead of raising, since a template swallows some exceptions."""
    found = set()

    def check(execute, sql, *rest):
        found.update(_broken_by(sql))
        return execute(sql, *rest)

    with connection.execute_wrapper(check):
        yield found


def _broken_by(sql):
    is_write = sql.startswith(("INSERT", "UPDATE", "DELETE")) and "django_session" not in sql
    frame = inspect.currentframe()
    while caller := frame.f_back:
        name = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"
        if caller.f_code in _CALLERS_OF_TAGS and not name.startswith(("django", "template_")):
            yield f"The template tag or filter {name} makes a query. Fetch in the view."
        is_write = is_write and name not in _MAY_WRITE
        if is_write and frame.f_code is BaseHandler.get_response.__code__:
            request = frame.f_locals["request"]
            route = request.resolver_match and request.resolver_match.url_name
            if request.method in ("GET", "HEAD") and route not in _MAY_WRITE_AT:
                yield f"GET {request.path} writes: {sql[:50]}"
        frame = caller
