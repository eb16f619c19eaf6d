from tests.console.roles import SIGNED_IN, VIEWERS, rows

PAGES = {
    **rows("governance figure figure-trend-csv figure-behind-csv", GET=SIGNED_IN),
    **rows("report-table report-table-csv", GET=SIGNED_IN),
    **rows("stack-figures", GET=VIEWERS),
}

CALLS = {
    "GET /governance": SIGNED_IN,
    "GET /governance/figures/{figure_id}/behind": SIGNED_IN,
    "GET /stacks/{slug}/figures": VIEWERS,
}


def arguments(cast, stack, run):
    return {"figure_id": "plan_success_rate", "report_table": "stacks"}
