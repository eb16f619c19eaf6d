from tests.console.roles import APPROVERS, rows

APPROVERS_ANYWHERE = APPROVERS | {"admin elsewhere"}

PAGES = {
    **rows("confirmations", GET=APPROVERS_ANYWHERE),
    **rows("user-confirm", POST=APPROVERS_ANYWHERE),
}

CALLS = {
    "GET /unconfirmed-users": APPROVERS_ANYWHERE,
    "POST /users/{user_id}/confirmation": APPROVERS_ANYWHERE,
}
