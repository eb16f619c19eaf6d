"""A batch as its page shows it, and the form that signs it."""

import re
from dataclasses import dataclass

from django import forms
from django.db.models import prefetch_related_objects
from django.http import QueryDict

from apps.approvals.batches import JointReview, Signature
from apps.approvals.rejections import Rejection
from apps.console.review.diff import Diff
from apps.console.runs.credentials import credentials_of, identities_of
from apps.console.shared.action_forms import ActionForm, Comment
from apps.credentials.models import RunIdentity
from apps.discussions.threads import Talk, talks_on
from apps.plans.grouping import Difference, Group
from apps.plans.outlines import MOST_ENTRIES
from apps.rollouts.holds import approval_warnings
from apps.runs.models import Run

# A run, its digest, and the run under which its findings were shown and acknowledged.
_TICK = re.compile(r"([0-9]{1,18}):([0-9a-f]{64}):([0-9]{1,18})")


class SigningForm(ActionForm):
    reason = Comment(label="Reason", placeholder="Kept with each approval")
    signatures = forms.Field(
        widget=forms.MultipleHiddenInput, error_messages={"required": "Tick at least one plan."}
    )
    acknowledge = forms.Field(required=False, widget=forms.MultipleHiddenInput)

    def clean(self) -> None:
        accepted = [each.partition(":") for each in self.cleaned_data["acknowledge"] or ()]
        self.signed = []
        for tick in self.cleaned_data.get("signatures", ()):
            if not (match := _TICK.fullmatch(tick)):
                raise forms.ValidationError("The form is damaged. Reload the page.")
            rules = [rule for shown, _, rule in accepted if shown == match[3]]
            self.signed.append(Signature(int(match[1]), match[2], rules))


class GroupDiff(Diff):
    """Whole, and with nothing that is true only of the one stack's earlier plans."""

    cards_per_page = MOST_ENTRIES

    def __init__(self, run: Run) -> None:
        super().__init__(run, QueryDict())
        self.id_prefix = f"run-{run.pk}-"
        self.comparison = None


@dataclass(frozen=True)
class Tick:
    value: str
    is_on: bool


@dataclass(frozen=True)
class Line:
    run: Run
    tick: Tick
    tally: str
    obstacle: str
    rejections: list[Rejection]
    is_outlier: bool
    credentials: list[str]
    identities: list[RunIdentity]
    warning: str
    talk: Talk | None


@dataclass(frozen=True)
class Part:
    """Plans whose findings are acknowledged together: a group, or an odd one by itself."""

    lines: list[Line]
    rules: dict[str, Tick]
    departures: list[str]
    group: Group | None

    @property
    def shown(self) -> Run:
        return self.lines[0].run

    @property
    def is_signable(self) -> bool:
        return any(not line.obstacle for line in self.lines)

    @property
    def diff(self) -> Diff:
        return GroupDiff(self.shown)

    @property
    def changed_values(self) -> list[Difference]:
        return self._differences(is_context=False)

    @property
    def unchanged_values(self) -> list[Difference]:
        return self._differences(is_context=True)

    def _differences(self, *, is_context: bool) -> list[Difference]:
        differences = self.group.differences if self.group else []
        return [each for each in differences if each.place.is_context == is_context]


class Sheet:
    """At first only the largest group is ticked, without its outliers and what was rejected before.

    Later, what was sent.
    """

    def __init__(self, review: JointReview, sent: QueryDict) -> None:
        self.review = review
        runs = review.runs
        prefetch_related_objects(runs, "identities")
        self._credentials = credentials_of([run.stack for run in runs])
        self.warnings = approval_warnings(runs)
        self._talks = talks_on(runs)
        discussed = (run for run in runs if run.pk in self._talks)
        self.discussed = sorted(discussed, key=lambda run: run.stack.slug)
        self._ticked = {*sent.getlist("signatures"), *sent.getlist("acknowledge")}
        self._suggested: set[Run] = set()
        if review.groups and not sent:
            usual = set(review.groups[0].runs) - review.groups[0].outliers
            self._suggested = {run for run in usual if not review.rejections[run.pk]}
        self.groups = [self._part(each.runs, each.departures, each) for each in review.groups]
        self.odd_ones = [self._part([each.run], each.reasons, None) for each in review.odd_ones]

    @property
    def is_signable(self) -> bool:
        return not all(self.review.obstacles.values())

    @property
    def needs_second_factor(self) -> bool:
        return any(rule.needs_second_factor for rule in self.review.unmet_rules)

    @property
    def size(self) -> int:
        return len(self.review.obstacles)

    def _part(self, runs: list[Run], departures: list[str], group: Group | None) -> Part:
        shown = runs[0].pk
        lines = [
            Line(
                run=run,
                tick=self._tick(f"{run.pk}:{run.digest}:{shown}", run in self._suggested),
                tally=self.review.quorums[run.pk].tally,
                obstacle=self.review.obstacles[run.pk],
                rejections=self.review.rejections[run.pk],
                is_outlier=group is not None and run in group.outliers,
                credentials=self._credentials[run.stack],
                identities=identities_of(run),
                warning=self.warnings.get(run.pk, ""),
                talk=self._talks.get(run.pk),
            )
            for run in runs
        ]
        rules = {rule: self._tick(f"{shown}:{rule}", False) for rule in self.review.rules[shown]}
        return Part(lines, rules, departures, group)

    def _tick(self, value: str, is_suggested: bool) -> Tick:
        return Tick(value, is_suggested or value in self._ticked)
