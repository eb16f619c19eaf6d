"""Who or what started an apply. The audit event that queued it is the record."""

from dataclasses import dataclass
from datetime import UTC, datetime

from apps.audit.models import Event
from apps.runs.models import Run
from iacportal.receipt import Starter


@dataclass(frozen=True)
class Trigger:
    kind: str
    # Follows “Started by”, with `{}` for the name of whoever gave the order.
    wording: str

    @classmethod
    def batch(cls, batch_id: int) -> "Trigger":
        return cls("batch", f"batch {batch_id}, which {{}} started")

    @classmethod
    def schedule(cls, not_before: datetime) -> "Trigger":
        time = f"{not_before.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
        return cls("schedule", f"the schedule that {{}} set for {time}")

    def details(self, name: str) -> dict[str, str]:
        return {"trigger": self.kind, "started_by": self.wording.format(name)}

    def note(self, name: str) -> str:
        """For the timeline, which names the actor anyway."""
        return "" if self == REQUEST else f"Started by {self.wording.format(name)}."


REQUEST = Trigger("request", "{}")
APPROVAL = Trigger("approval", "the last approval, as {} had ordered")
ENVIRONMENT = Trigger("environment", "the environment's setting to apply when approved")


def starter_of(run: Run) -> Starter | None:
    """Of the latest attempt. No earlier one can have got past the gate."""
    event = Event.objects.filter(run_id=run.pk, action="run.apply_queued").last()
    if event is None:
        return None
    details = REQUEST.details(event.actor_name) | event.details
    is_person = event.actor_kind == "person"
    return Starter(event.actor_name, is_person, details["trigger"], details["started_by"])
