from datetime import datetime

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.approvals.due import recount_visible
from apps.approvals.selectors import runs_to_approve
from apps.console.discussion.thread import Post, posts_of
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.discussions.comments import comment_add, comment_remove
from apps.discussions.models import Comment, ReviewRequest
from apps.discussions.reviews import review_request
from apps.discussions.threads import comments_of
from apps.runs.selectors import run_get

router = Router()

_REQUESTS = ReviewRequest.objects.select_related("approver", "run__stack")


class CommentIn(Body):
    text: str = Field(description=f"Plain text, of up to {Comment.MAX_CHARACTERS:,} characters")
    address: str | None = Field(None, description="A resource's address, as the diff has it")


class CommentOut(Schema):
    id: int = Field(alias="comment.pk")
    run: int = Field(alias="comment.run_id", description="It may be an earlier plan of the change")
    author: str = Field(alias="comment.author_name")
    address: str = Field(alias="comment.address", description="Empty for the run as a whole")
    has_left_plan: bool = Field(description="The run that was asked for no longer changes it")
    text: str = Field(alias="comment.text", description="With known secrets masked")
    withheld: bool = Field(alias="comment.is_withheld", description="All of it, for a secret in it")
    created_at: datetime = Field(alias="comment.created_at")
    removed_by: str = Field(alias="comment.removed_by", description="If so, the text is empty")


class CommentsQuery(Paging):
    address: str | None = None


class ReviewRequestIn(Body):
    approvers: list[str] = Field(description="Usernames")


class ReviewRequestOut(Schema):
    run: int = Field(alias="run_id")
    stack: str = Field(alias="run.stack.slug")
    approver: str = Field(alias="approver.username")
    asked_by: str
    created_at: datetime


@router.get("/runs/{run_id}/comments", response=list[CommentOut])
def list_comments(
    request: ApiRequest, response: HttpResponse, run_id: int, query: Query[CommentsQuery]
) -> list[Post]:
    """Oldest first, with those of the earlier, unapplied plans of the same change."""
    run = run_get(request.auth, run_id)
    comments = comments_of(run).filter(query.matching(address="address"))
    return posts_of(request.auth, run, query.cut(comments, request, response))


@router.post("/runs/{run_id}/comments", response={201: CommentOut})
def add_comment(request: ApiRequest, run_id: int, body: CommentIn) -> Status[Post]:
    """A repeat of the run's latest comment, within a minute, adds nothing and replies with it."""
    run = run_get(request.auth, run_id)
    actor = request.auth.actor
    comment = comment_add(actor=actor, run=run, text=body.text, address=body.address or "")
    return Status(201, posts_of(request.auth, run, [comment])[0])


@router.delete("/runs/{run_id}/comments/{comment_id}", response={204: None})
def remove_comment(request: ApiRequest, run_id: int, comment_id: int) -> Status[None]:
    """Removes its text. For its author, or an administrator of the stack."""
    run = run_get(request.auth, run_id)
    comment_remove(actor=request.auth.actor, run=run, comment_id=comment_id)
    return Status(204, None)


@router.get("/runs/{run_id}/review-requests", response=list[ReviewRequestOut])
def list_review_requests(request: ApiRequest, run_id: int) -> QuerySet[ReviewRequest]:
    return _REQUESTS.filter(run=run_get(request.auth, run_id))


@router.post("/runs/{run_id}/review-requests", response={201: list[ReviewRequestOut]})
def request_review(
    request: ApiRequest, run_id: int, body: ReviewRequestIn
) -> Status[QuerySet[ReviewRequest]]:
    """For the run's requester. It replies with everyone who has been asked so far."""
    run = run_get(request.auth, run_id)
    review_request(actor=request.auth.actor, run=run, approvers=body.approvers)
    return Status(201, _REQUESTS.filter(run=run))


@router.get("/me/review-requests", response=list[ReviewRequestOut])
def list_my_review_requests(
    request: ApiRequest, response: HttpResponse, query: Query[Paging]
) -> list[ReviewRequest]:
    """Those whose run still waits for the caller's approval."""
    waiting = runs_to_approve(request.auth, recount_visible(request.auth))
    mine = _REQUESTS.filter(approver=request.auth.actor.user_id, run__in=waiting)
    return query.cut(mine, request, response)
