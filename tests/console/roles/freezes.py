from apps.policies.freezes import freeze_recurring
from tests.console.roles import ADMINS, APPROVERS, SIGNED_IN, rows

BODY = {"note": "Fine", "ends_at": "2999-01-01T00:00:00Z"}
HIDDEN_WITH_STACK = {"freeze_id"}

_ANY_ADMINS = ADMINS | {"admin elsewhere"}

PAGES = {
    **rows("freezes", GET=SIGNED_IN),
    **rows("freeze-once freeze-recurring", GET=_ANY_ADMINS, POST=_ANY_ADMINS),
    **rows("freeze-lift", POST=ADMINS),
    **rows("run-emergency-review", POST=APPROVERS),
}

CALLS = {
    "GET /freezes": SIGNED_IN,
    "POST /freezes": ADMINS,
    "DELETE /freezes/{freeze_id}": ADMINS,
    "POST /runs/{run_id}/emergency-review": APPROVERS,
}


def arguments(cast, stack, run):
    yearly = {"cron": "0 0 1 1 *", "time_zone": "UTC", "hours": 0.1, "reason": "New year"}
    return {"freeze_id": freeze_recurring(actor=cast.admin.actor, scope=stack, **yearly).pk}
