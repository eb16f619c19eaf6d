from tests.console.roles import OPERATORS, rows

PAGES = rows("run-order run-cancel-order", POST=OPERATORS)

CALLS = {"DELETE /runs/{run_id}/apply": OPERATORS}
