from apps.discussions.comments import comment_add
from tests.console.roles import ADMINS, SIGNED_IN, VIEWERS, rows

# None of the matrix's people requested its run, or wrote its comment.
REQUESTER = frozenset()

BODY = {"text": "Why?", "approvers": ["approver1"]}

PAGES = {
    **rows("run-comments", GET=VIEWERS, POST=VIEWERS),
    **rows("run-comments-live", GET=VIEWERS),
    **rows("run-comment-remove", POST=ADMINS),
    **rows("run-review-requests", POST=REQUESTER),
}

CALLS = {
    "GET /runs/{run_id}/comments": VIEWERS,
    "POST /runs/{run_id}/comments": VIEWERS,
    "DELETE /runs/{run_id}/comments/{comment_id}": ADMINS,
    "GET /runs/{run_id}/review-requests": VIEWERS,
    "POST /runs/{run_id}/review-requests": REQUESTER,
    "GET /me/review-requests": SIGNED_IN,
}


def arguments(cast, stack, run):
    return {"comment_id": comment_add(actor=cast.viewer.actor, run=run, text="Hello").pk}
