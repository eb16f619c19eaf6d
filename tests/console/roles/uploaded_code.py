from tests.console.roles import OPERATORS, VIEWERS

PAGES = {}

CALLS = {
    "GET /stacks/{slug}/uploaded-code": OPERATORS,
    "POST /stacks/{slug}/uploaded-code": OPERATORS,
    "GET /runs/{run_id}/progress": VIEWERS,
}
