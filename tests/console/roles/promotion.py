from tests.console.roles import VIEWERS

PAGES = {}

CALLS = {"GET /stacks/{slug}/promotion": VIEWERS, "GET /runs/{run_id}/promotion": VIEWERS}
