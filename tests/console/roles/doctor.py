from tests.console.roles import OPERATORS, VIEWERS, rows

PAGES = {**rows("stack-health", GET=VIEWERS), **rows("stack-examine", POST=OPERATORS)}

CALLS = {"GET /stacks/{slug}/doctor": VIEWERS, "GET /runs/{run_id}/doctor": VIEWERS}
