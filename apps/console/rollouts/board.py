"""A batch's progress, as much of it as one person may see."""

from typing import NamedTuple

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from apps.accounts.models import Role
from apps.approvals.due import recount_of
from apps.approvals.orders import approval_warning, waits_for_its_time
from apps.console.runs.rows import run_rows
from apps.console.shared.badge_styles import BadgeStyle, Tone
from apps.discussions.threads import talks_on
from apps.rollouts.models import Batch
from apps.rollouts.planning import needs_new_plan
from apps.rollouts.progress import Place, Stage, places_in
from apps.runs.lifecycle import ENDED, Status
from apps.stacks.permissions import Access

_MOST_NAMED = 3
_STATES: dict[str, tuple[Tone, str]] = {
    Batch.State.OPEN: ("neutral", "layers"),
    Batch.State.APPLYING: ("info", "loader-circle"),
    Batch.State.STOPPED: ("warning", "circle-pause"),
    Batch.State.FINISHED: ("neutral", "flag"),
}
_TONES: dict[Stage, Tone] = {
    Stage.DONE: "success",
    Stage.FAILED: "danger",
    Stage.APPLYING: "info",
    Stage.APPROVED: "purple",
    Stage.NEEDS_APPROVAL: "warning",
    Stage.PLANNING: "neutral",
    Stage.DROPPED: "neutral",
}


class Count(NamedTuple):
    label: str
    tone: Tone
    rows: list[Place]


def state_style(batch: Batch) -> BadgeStyle:
    return BadgeStyle(*_STATES[batch.state], batch.get_state_display())


class Board:
    def __init__(self, access: Access, batch: Batch) -> None:
        self.batch, self.state, self._access = batch, state_style(batch), access
        places = places_in(batch)
        self.rows = [each for each in places if access.can(Role.VIEWER, each.run.stack)]
        self.hidden = len(places) - len(self.rows)
        self._visible = {each.run.stack.slug for each in self.rows}
        self.done = sum(each.stage == Stage.DONE for each in self.rows)

    @property
    def is_live(self) -> bool:
        is_moving = any(each.run.status not in ENDED or each.is_settling for each in self.rows)
        return self.batch.is_applying or is_moving

    @property
    def counts(self) -> list[Count]:
        counts = (Count(stage.label, tone, self.at(stage)) for stage, tone in _TONES.items())
        return [count for count in counts if count.rows]

    @property
    def sentence(self) -> str:
        batch = self.batch
        if not batch.is_applying:
            return batch.note
        rule = "going on after a failure" if batch.keep_going else "until the first failure"
        return f"As {batch.starter}, {batch.at_once} at a time, {rule}."

    @property
    def controls(self) -> list[str]:
        """What this person can do now."""
        theirs = [each for each in self.rows if self._access.can(Role.OPERATOR, each.run.stack)]
        has_plans = any(each.run.status not in ENDED for each in theirs)
        offered = {
            "start": has_plans and not self.batch.is_applying,
            "stop": bool(theirs) and self.batch.is_applying,
            "plan": any(map(needs_new_plan, theirs)),
        }
        return [name for name, is_offered in offered.items() if is_offered]

    def at(self, stage: Stage) -> list[Place]:
        return [each for each in self.rows if each.stage == stage]

    def table(self) -> list[dict[str, object]]:
        runs = [each.run for each in self.rows]
        rows, talks = run_rows(runs, recount_of(runs).quorums), talks_on(runs)
        return [
            row | {"note": self.note(each), "talk": talks.get(each.run.pk)}
            for row, each in zip(rows, self.rows, strict=True)
        ]

    def seen(self, slugs: list[str]) -> list[str]:
        return [slug for slug in slugs if slug in self._visible]

    def note(self, place: Place) -> str:
        """Why it is not being applied, where its status does not say."""
        run = place.run
        if place.stage == Stage.FAILED:
            is_applied = run.status == Status.APPLIED
            return place.refusal or ("Its verification failed." if is_applied else run.error)
        if place.stage == Stage.DROPPED:
            return run.error
        if place.stage in (Stage.DONE, Stage.APPLYING):
            return ""
        if place.is_in_circle:
            return (
                "Upstreams and promotion order it in a circle with other stacks. Apply one of "
                "them from its run's page."
            )
        if place.held_by:
            return f"Held back: {self._names(place.held_by)} must be applied first."
        if self.batch.leaves_out(run.stack_id):
            return f"Left out: {self.batch.starter} is no operator of this stack."
        if place.is_left_out:
            return "Left out: someone called its apply off. Resuming the batch takes it in again."
        if place.waits_for:
            return f"Goes after {self._names(place.waits_for)}."
        return approval_warning(run) if waits_for_its_time(run) else ""

    def _names(self, slugs: list[str]) -> str:
        named = self.seen(slugs)[:_MOST_NAMED]
        if not (more := len(slugs) - len(named)):
            return get_text_list(list(named), "and")
        if named:
            return f"{', '.join(named)} and {more} more"
        return f"{more} stack{pluralize(more)} that you cannot see"
