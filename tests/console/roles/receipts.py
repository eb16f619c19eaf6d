from tests.console.roles import SIGNED_IN, VIEWERS, rows

PAGES = {
    **rows("receipts receipts-csv receipts-archive", GET=SIGNED_IN),
    **rows("run-receipt receipt", GET=VIEWERS),
}

CALLS = {
    "GET /runs/{run_id}/receipt": VIEWERS,
    "GET /receipts": SIGNED_IN,
    "GET /receipts/archive": SIGNED_IN,
}


def arguments(cast, stack, run):
    return {"receipt_number": 1}
