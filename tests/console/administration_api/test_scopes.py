"""An administrator's token with a scope gains nothing through these calls."""

from collections import defaultdict

import pytest

from tests.console.roles import PORTAL_ADMINS, administration, notifications
from tests.support.api_calls import calling_as, fields_of

FORBIDDEN = (403, "forbidden")
BODY = {**administration.BODY, **notifications.BODY, "name": "x", "slug": "x", "reason": "x"}


@pytest.mark.parametrize("limit", ["roles", "environments", "stacks"])
def test_no_scope_reaches_a_call_for_the_whole_portal(cast, stack, limit):
    limits = {"roles": ["operator", "approver"], "environments": [cast.prod], "stacks": [stack]}
    token = calling_as(cast.admin, **{limit: limits[limit]})
    rows = administration.CALLS | notifications.CALLS
    calls = [call for call, allowed in rows.items() if allowed == PORTAL_ADMINS]
    assert {"POST /users", "POST /roles/global", "POST /users/{user_id}/password-link"} < {*calls}
    for call in calls:
        method, path = call.format_map(defaultdict(lambda: cast.admin.pk)).split()
        body = {name: value for name, value in BODY.items() if name in fields_of(call)}
        assert token.refusal(method, path, body) == FORBIDDEN, call


def test_a_role_that_a_token_gives_its_own_user_leaves_its_scope_as_it_was(cast, stack):
    grant = {"role": "admin", "user": "admin"}
    token = calling_as(cast.admin, stacks=[stack])
    token.ok("POST", "/stacks/web/roles", grant)
    assert token.refusal("POST", "/stacks/web/exemptions", _exemption()) == FORBIDDEN
    assert token.refusal("POST", "/roles/scoped", grant | {"environment": "prod"}) == FORBIDDEN
    operator = calling_as(cast.admin, roles=["operator"])
    assert operator.refusal("POST", "/stacks/web/roles", grant) == FORBIDDEN


def _exemption():
    return {name: BODY[name] for name in ("rule", "address_pattern", "reason", "expires_at")}
