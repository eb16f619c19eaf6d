"""Plans made elsewhere. Only the masked review is kept, and only its uploader can read it."""

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import User
from apps.core.errors import Invalid, NotFound
from apps.core.text import storable
from apps.plans.models import Upload
from apps.plans.storing import change_rows, finding_rows, rows_store
from iacportal.tf.errors import TfError
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.review.plan_review import review_plan


def uploads_of(owner: User) -> QuerySet[Upload]:
    return owner.uploads.filter(created_at__gt=timezone.now() - Upload.KEPT_FOR)


def upload_get(owner: User, upload_id: int) -> Upload:
    if (upload := uploads_of(owner).filter(pk=upload_id).first()) is None:
        raise NotFound(
            "You have no such plan. Only its uploader can read one, "
            f"and for {Upload.KEPT_FOR.days} days."
        )
    return upload


def upload_create(*, owner: User, name: str, plan_json: bytes) -> Upload:
    try:
        plan = parse_plan(plan_json)
        review = review_plan(plan)
    except TfError as error:
        raise Invalid(str(error)) from None
    changes, findings = change_rows(review), finding_rows(review)
    with transaction.atomic():
        upload = owner.uploads.create(
            name=storable(name),
            is_partial=plan.errored or plan.complete is False,
            summary=msgspec.to_builtins(review.summary),
        )
        rows_store(owner=upload, changes=changes, findings=findings)
        surplus = owner.uploads.values_list("pk", flat=True)[Upload.KEPT_PER_PERSON :]
        owner.uploads.filter(pk__in=list(surplus)).delete()
    return upload


def upload_delete(*, owner: User, upload_id: int) -> None:
    upload_get(owner, upload_id).delete()


def uploads_expire() -> None:
    Upload.objects.filter(created_at__lte=timezone.now() - Upload.KEPT_FOR).delete()
