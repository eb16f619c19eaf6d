from tests.console.roles import OPERATORS, VIEWERS, rows

PAGES = {
    **rows("stack-state stack-state-comparison", GET=VIEWERS),
    **rows("stack-drill", POST=OPERATORS),
}

CALLS = {
    "GET /stacks/{slug}/state/versions": VIEWERS,
    "GET /stacks/{slug}/state/comparison": VIEWERS,
    "GET /stacks/{slug}/drills": VIEWERS,
    "POST /stacks/{slug}/drills": OPERATORS,
    "GET /runs/{run_id}/drill": VIEWERS,
    "GET /runs/{run_id}/generated-config": VIEWERS,
}
