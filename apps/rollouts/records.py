"""Locking a batch, and recording what becomes of it."""

from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.rollouts.models import Batch


def batch_lock(batch_id: int) -> Batch:
    """It comes before the locks of its stacks."""
    return Batch.objects.select_for_update(no_key=True).get(pk=batch_id)


def batch_record(*, actor: Actor, action: str, batch: Batch, **details: object) -> None:
    event_record(actor=actor, action=action, subject=str(batch), details=details)
