"""What other features know of a run, for their parts of its page."""

from functools import partial

from django.urls import reverse
from django.utils.functional import cached_property

from apps.approvals.batches import plans_of_commit
from apps.console.runs.buttons import why_not_proved
from apps.console.runs.credentials import identities_of
from apps.doctor.selectors import examination_of
from apps.drift.models import Incident
from apps.drift.selectors import result_of
from apps.drills.selectors import drill_of
from apps.plans.selectors import generated_config_of
from apps.receipts.models import Receipt
from apps.repairs.models import StateOperation
from apps.repairs.unsaved import import_blocks, unsaved_by
from apps.runs.lifecycle import WAITING
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.signon.rules import rule_of
from apps.stacks.permissions import Access
from apps.stacks.services.dependencies import cause_in
from apps.verification.applied import tally_of
from apps.verification.report import Report
from apps.verification.selectors import probe_check_after, probe_check_of, report_of

_INCIDENTS_NAMED = 10


class Related:
    """Each is read when first shown, since most runs have few of them."""

    def __init__(self, run: Run, access: Access) -> None:
        self._run, self._access = run, access
        self.examination = partial(examination_of, run)
        self.drift_result = partial(result_of, run)
        self.drill = partial(drill_of, run)
        self.generated_config = partial(generated_config_of, run)
        self.identities = partial(identities_of, run)
        self.probe_check = partial(probe_check_of, run)
        self.later_probe_check = partial(probe_check_after, run)
        self.tally = partial(tally_of, run)

    @cached_property
    def verification(self) -> Report | None:
        return report_of(self._run)

    def left_unsaved(self) -> dict[str, object]:
        return left_unsaved(self._run.state_operation)

    def incidents(self) -> list[Incident]:
        """Those that this check was the last to see."""
        run = self._run
        return list(Incident.objects.filter(stack=run.stack_id, run=run)[:_INCIDENTS_NAMED])

    def has_failed_check(self) -> bool:
        return self._run.findings.filter(rule="check-failed").exists()

    def plans_waiting_with(self) -> int:
        """How many other plans of this run's commit are waiting too."""
        run = self._run
        if not (run.traits.applies_plan and run.is_waiting):
            return 0
        others = plans_of_commit(self._access, run).exclude(pk=run.pk)
        return others.filter(status__in=WAITING).count()

    def upstream_run(self) -> Run | None:
        """The run whose outputs set this one off, if the viewer may see its stack."""
        if (cause := cause_in(self._run.reason)) is None:
            return None
        visible = runs_visible(self._access)
        return visible.filter(pk=cause, stack__downstreams=self._run.stack_id).first()

    @cached_property
    def superseded_receipts(self) -> list[Receipt]:
        earlier = self._run.receipts.exclude(result=self._run.status)
        return list(earlier.defer("document").order_by("number"))

    def receipt_file_name(self) -> str:
        """Known without the receipt, which may be issued a moment after the page is drawn."""
        return Receipt(run=self._run, number=len(self.superseded_receipts) + 1).file_name

    def why_not_proved(self) -> str:
        return why_not_proved(self._access.actor, self._run.stack.environment)

    def confirmation_url(self) -> str:
        """Where this person can prove who they are, and come back from."""
        query = {"next": reverse("run", args=[self._run.pk])}
        if rule_of(self._run.stack.environment).needs_second_factor:
            query["second_factor"] = "1"
        return reverse("account-confirm", query=query)


def left_unsaved(repair: StateOperation) -> dict[str, object]:
    unsaved = unsaved_by(repair.job) if repair.job else []
    return {"unsaved": unsaved, "snippet": import_blocks(unsaved)}
