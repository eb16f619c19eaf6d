"""Every stored text that comes from a stack's jobs, scrubbed once more."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from django.db import IntegrityError, models, transaction

from apps.discussions.guessing import comment_withhold, holds_secret
from apps.discussions.models import Comment
from apps.doctor.models import StoredReport
from apps.drills.models import Drill
from apps.plans.models import Comparison, GeneratedConfig
from apps.plans.storing import change_rewrite
from apps.remasking.code import code_rewrite
from apps.repairs.models import StateOperation
from apps.runs.models import Run
from apps.stacks.models import Stack
from iacportal.tf.masking.flow.origins import Origin
from iacportal.tf.masking.remasking import learn_from_changes, remasked_change, remasked_document
from iacportal.tf.masking.scrubber import Scrubber

Places = Mapping[str, Origin]


def run_rewrite(run: Run, places: Places, scrubber: Scrubber) -> None:
    changes = list(run.changes.all())
    learn_from_changes([row.diff for row in changes], places, scrubber)
    with transaction.atomic():
        for row in changes:
            if (change := remasked_change(row.diff, places, scrubber)) != row.diff:
                change_rewrite(row, change)
    rewriter = _Rewriter(places, scrubber)
    rewriter.rewrite([run], "error", "diagnostics", "engine_reason")
    rewriter.rewrite(run.findings.all(), "address", "message", "snippet")
    rewriter.rewrite(run.log_chunks.iterator(chunk_size=100), "text")
    rewriter.rewrite(run.commands.all(), "command", "output")
    rewriter.rewrite(run.transitions.all(), "note")
    rewriter.rewrite(run.jobs.all(), "progress")
    _comments_rewrite(run, rewriter, scrubber)
    _hosts_rewrite(run, scrubber)
    code_rewrite(run, scrubber)


def reports_rewrite(stack: Stack, places: Places, scrubber: Scrubber) -> None:
    rewriter = _Rewriter(places, scrubber)
    rewriter.rewrite(stack.incidents.iterator(), "evidence_json")
    for incident in stack.incidents.iterator():
        # Two open ones cannot share an address. The next check closes the one that is left.
        with suppress(IntegrityError), transaction.atomic():
            rewriter.rewrite([incident], "address")
    rewriter.rewrite(stack.verifications.iterator(), "content")
    rewriter.rewrite(stack.probe_checks.iterator(), "content")
    for model, names in (
        (Comparison, ["first_gone"]),
        (GeneratedConfig, ["text"]),
        (Drill, ["report_json"]),
        (StoredReport, ["content"]),
        (StateOperation, ["affected", "shown_import_id", "suggestion", "plan_error"]),
    ):
        rewriter.rewrite(model.objects.filter(run__stack=stack).iterator(), *names)


def _comments_rewrite(run: Run, rewriter: "_Rewriter", scrubber: Scrubber) -> None:
    comments = list(Comment.objects.filter(run=run))
    rewriter.rewrite(comments, "address")
    rewriter.rewrite([each for each in comments if not each.charge], "text")
    for comment in comments:
        # Guesses can be planted before there is a secret.
        if comment.charge and holds_secret(scrubber, comment.text):
            comment_withhold(comment)


def _hosts_rewrite(run: Run, scrubber: Scrubber) -> None:
    if jobs := list(run.jobs.exclude(hosts=[])):
        lowered = scrubber.in_lower_case()
        for job in jobs:
            hosts = [each | {"host": lowered.text(each["host"])} for each in job.hosts]
            if hosts != job.hosts:
                run.jobs.filter(pk=job.pk, hosts=job.hosts).update(hosts=hosts)


class _Rewriter:
    def __init__(self, places: Places, scrubber: Scrubber) -> None:
        self._places, self._scrubber = places, scrubber

    def rewrite(self, rows: Iterable[models.Model], *names: str) -> None:
        for row in rows:
            stored = {name: getattr(row, name) for name in names}
            new = {name: self._remasked(name, value) for name, value in stored.items()}
            if changed := {name: value for name, value in new.items() if value != stored[name]}:
                # Only if no job has written the row meanwhile.
                unchanged = {name: stored[name] for name in changed}
                type(row)._default_manager.filter(pk=row.pk, **unchanged).update(**changed)

    def _remasked(self, name: str, value: Any) -> Any:
        if not isinstance(value, str):
            return remasked_document(value, self._places, self._scrubber)
        if not (value and name.endswith("_json")):
            return self._scrubber.text(value)
        document = json.loads(value)
        new = self._remasked(name, document)
        return value if new == document else json.dumps(new)
