from apps.states.versions import snapshot_store, versions_of
from tests.console.roles import OPERATORS, VIEWERS, rows
from tests.support.states import state_file

BODY = {"operation": "adopt_remote"}

PAGES = rows(
    "stack-import stack-move stack-remove stack-replace-provider stack-restore-version "
    "stack-push-rescued stack-adopt-file stack-adopt-remote stack-force-unlock stack-untaint",
    GET=OPERATORS,
    POST=OPERATORS,
)

CALLS = {
    "POST /stacks/{slug}/operations": OPERATORS,
    "POST /stacks/{slug}/operations/adopt-file": OPERATORS,
    "GET /runs/{run_id}/operation": VIEWERS,
    "GET /stacks/{slug}/lock": VIEWERS,
}


def arguments(cast, stack, run):
    # A snapshot, since a held version would make the waiting run stale.
    snapshot_store(run=run, content=state_file())
    return {"version_id": versions_of(stack).first().pk}
