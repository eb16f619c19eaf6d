"""What a waiting run's page says and offers about applying it later."""

from datetime import datetime
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.functional import cached_property

from apps.approvals import orders
from apps.approvals.models import ApplyOrder
from apps.core.text import local_time
from apps.policies.freezes import frozen_until
from apps.rollouts.holds import Hold, batch_warning, hold_on
from apps.runs.lifecycle import Status
from apps.runs.models import Run


class NotBefore(forms.DateTimeField):
    def __init__(self) -> None:
        super().__init__(
            required=False,
            widget=forms.DateTimeInput({"type": "datetime-local", "hx-preserve": True}),
        )

    def validate(self, value: Any) -> None:
        """A slip of the day or the zone must not start the apply at once."""
        super().validate(value)
        if value and value <= timezone.now():
            now = local_time(timezone.now())
            raise forms.ValidationError(f"That time has passed. It is now {now}.")


def _batch_warning(run: Run) -> str:
    member = getattr(run, "batch_member", None) if run.status == Status.NEEDS_APPROVAL else None
    return batch_warning(member.batch, run) if member else ""


class Later:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.order = orders.pending_order(run)
        self.warning = orders.approval_warning(run) or _batch_warning(run)
        self.waits_for_its_time = orders.waits_for_its_time(run)
        self.is_ordered = bool(self.order) or orders.environment_will_order(run)

    @property
    def dropped(self) -> ApplyOrder | None:
        """Until a later attempt has an error of its own."""
        order = orders.order_of(self._run)
        return order if order and order.problem and not self._run.error else None

    @property
    def canceled(self) -> ApplyOrder | None:
        order = orders.order_of(self._run)
        return order if order and order.state == orders.State.CANCELED else None

    @cached_property
    def hold(self) -> Hold | None:
        is_due = self.order and self._run.status == Status.APPROVED and not self.waits_for_its_time
        return hold_on(self._run) if is_due else None

    @cached_property
    def freeze_ends_at(self) -> datetime | None:
        """None too if the plan will not live to see it."""
        ends_at = self._frozen_until(timezone.now())
        return ends_at if ends_at and ends_at < self._run.expires_at else None

    @cached_property
    def meets_freeze(self) -> bool:
        """Whether the gate would refuse the order, as the freezes stand."""
        now = timezone.now()
        moment = max(now, self.order.not_before or now) if self.order else now
        return self.is_ordered and self._frozen_until(moment) is not None

    @property
    def facts(self) -> list[object]:
        """For a poll to tell a change by."""
        order = orders.order_of(self._run)
        return [order and order.changed_at, self.warning, self.hold and self.hold.why]

    def _frozen_until(self, moment: datetime) -> datetime | None:
        if self._run.is_emergency:
            return None
        return frozen_until(self._run.stack, moment, horizon=self._run.expires_at)
