from tests.console.roles import VIEWERS, rows

PAGES = rows("run-code run-code-card", GET=VIEWERS)

CALLS = {"GET /runs/{run_id}/code": VIEWERS}
