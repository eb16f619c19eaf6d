"""What nobody can use any more, whatever the settings say. Each function only selects."""

import re
from collections.abc import Iterator
from datetime import timedelta

from django.contrib.sessions.models import Session
from django.core.files.storage import storages
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.approvals.models import Decision
from apps.githosts.models import Push
from apps.notifications.models import Delivery, Notice
from apps.plans.models import SealedPlan, StoredCode
from apps.retention.rules import open_runs
from apps.runs.lifecycle import ENDED, Status
from apps.runs.models import Job, Run
from apps.states.models import StateLock

NOTIFICATIONS_KEPT = timedelta(days=90)
PUSHES_KEPT = timedelta(days=30)
STRAY_BUNDLES_KEPT = timedelta(days=1)
UNAPPLIED_ENDS = ENDED - {Status.APPLIED}

# Django adds the seven characters when a name is taken.
_BUNDLE_NAME = re.compile(r"run-([0-9]+)(_[A-Za-z0-9]{7})?\.bundle")


def expired_sessions() -> QuerySet[Session]:
    return Session.objects.filter(expire_date__lt=timezone.now())


def old_notices() -> QuerySet[Notice]:
    cutoff = timezone.now() - NOTIFICATIONS_KEPT
    lately_tried = Delivery.objects.filter(
        Q(status=Delivery.Status.PENDING) | Q(attempted_at__gt=cutoff), notice=OuterRef("pk")
    )
    # Without its notice, a lock that is still held would be announced again.
    of_held_locks = [f"lock:{pk}" for pk in StateLock.objects.values_list("pk", flat=True)]
    return Notice.objects.filter(~Exists(lately_tried), happened_at__lte=cutoff).exclude(
        key__in=of_held_locks
    )


def old_pushes() -> QuerySet[Push]:
    return Push.objects.filter(received_at__lte=timezone.now() - PUSHES_KEPT)


def unsigned_comparisons() -> QuerySet[StoredCode]:
    """One with an earlier plan serves to approve again, and then to show what was approved."""
    approvals = Decision.objects.filter(run=OuterRef("run"), approves=True)
    return StoredCode.objects.filter(
        ~Exists(approvals), earlier__isnull=False, run__status__in=ENDED
    )


def plans_never_applied() -> QuerySet[SealedPlan]:
    """Those whose bundle nothing can use: an ended run never starts its apply."""
    started = Job.objects.filter(run=OuterRef("run"), apply_started_at__isnull=False)
    return SealedPlan.objects.filter(
        ~Exists(started), is_disposable=True, run__status__in=UNAPPLIED_ENDS
    ).exclude(bundle_name="")


def stray_bundles() -> Iterator[str]:
    """Files that a worker stored, and died before it could record.

    Each one's age is read when its turn comes: after a restore, a new run can take over its name.
    """
    # An empty database beside full storage is a recovery that has only begun.
    if not Run.objects.exists():
        return
    storage, cutoff = storages["bundles"], timezone.now() - STRAY_BUNDLES_KEPT
    try:
        _, names = storage.listdir("")
    except FileNotFoundError:  # The first plan makes the folder.
        return
    unnamed = set(names) - set(SealedPlan.objects.values_list("bundle_name", flat=True))
    in_use = set(open_runs().values_list("pk", flat=True)) if unnamed else set()
    yield from (
        name
        for name in sorted(unnamed)
        if (match := _BUNDLE_NAME.fullmatch(name))
        and int(match[1]) not in in_use
        and storage.exists(name)
        and storage.get_modified_time(name) <= cutoff
    )
