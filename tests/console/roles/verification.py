from apps.verification.probes import probe_save
from tests.console.roles import ADMINS, OPERATORS, VIEWERS, rows

BODY = {"name": "Shop", "target": "${output.url}"}

PAGES = {
    **rows("stack-probes", GET=VIEWERS),
    **rows("stack-probe-new stack-probe", GET=ADMINS, POST=ADMINS),
    **rows("stack-probes-run", POST=OPERATORS),
    **rows("stack-probe-delete", POST=ADMINS),
}

CALLS = {
    "GET /runs/{run_id}/verification": VIEWERS,
    "GET /runs/{run_id}/probes": VIEWERS,
    "GET /stacks/{slug}/probes": VIEWERS,
    "POST /stacks/{slug}/probes": ADMINS,
    "PUT /stacks/{slug}/probes/{probe_id}": ADMINS,
    "DELETE /stacks/{slug}/probes/{probe_id}": ADMINS,
}


def arguments(cast, stack, run):
    return {"probe_id": probe_save(actor=cast.admin.actor, stack=stack, values=BODY).pk}
