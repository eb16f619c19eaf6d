"""Reviews of plans that were made elsewhere. They are their uploader's, and of no stack."""

from datetime import datetime

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.accounts.models import User
from apps.accounts.permissions import require_unscoped
from apps.console.review.api.changes import ChangesOut, ChangesQuery, review_json
from apps.console.shared.api.auth import ApiRequest, caller
from apps.console.shared.api.schemas import RAW_BODY, Body, Router
from apps.core.errors import TooLarge
from apps.plans.models import Upload
from apps.plans.uploads import upload_create, upload_delete, upload_get, uploads_of

router = Router()


class UploadQuery(Body):
    name: str = Field("plan.json", min_length=1, max_length=255)


class UploadOut(Schema):
    id: int
    name: str
    is_partial: bool = Field(description="The engine stopped short, so it may not list everything")
    summary: dict[str, int]
    created_at: datetime
    expires_at: datetime


@router.get("/uploads", response=list[UploadOut])
def list_uploads(request: ApiRequest) -> QuerySet[Upload]:
    """All that are kept, newest first."""
    return uploads_of(_owner(request))


@router.post("/uploads", response={201: UploadOut}, openapi_extra=RAW_BODY)
def create_upload(request: ApiRequest, query: Query[UploadQuery]) -> Status[Upload]:
    """The body is what `tofu show -json PLAN` prints. Only its masked review is kept."""
    owner = _owner(request)
    if int(request.META.get("CONTENT_LENGTH") or 0) > Upload.MAX_MEGABYTES * 2**20:
        raise TooLarge(
            f"The plan is larger than the limit of {Upload.MAX_MEGABYTES} MB. "
            "Read it with `tfops review` instead."
        )
    # Not `request.body`, whose limit is meant for forms.
    return Status(201, upload_create(owner=owner, name=query.name, plan_json=request.read()))


@router.get("/uploads/{upload_id}", response=UploadOut)
def get_upload(request: ApiRequest, upload_id: int) -> Upload:
    return upload_get(_owner(request), upload_id)


@router.get("/uploads/{upload_id}/changes", response=ChangesOut)
def get_upload_changes(
    request: ApiRequest, upload_id: int, query: Query[ChangesQuery]
) -> HttpResponse:
    """As for a run."""
    body = review_json(upload_get(_owner(request), upload_id), query)
    return HttpResponse(body, content_type="application/json")


@router.delete("/uploads/{upload_id}", response={204: None})
def delete_upload(request: ApiRequest, upload_id: int) -> Status[None]:
    upload_delete(owner=_owner(request), upload_id=upload_id)
    return Status(204, None)


def _owner(request: ApiRequest) -> User:
    require_unscoped(request.auth.actor)
    return caller(request)
