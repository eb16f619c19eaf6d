"""A job's part in hiding what its stack's code computes from secret variables."""

from collections.abc import Iterable

from django.utils.functional import cached_property

from apps.pipelines.steps import withholding
from apps.pipelines.steps.root import RootModule
from apps.pipelines.worker.reporter import persistently
from apps.runs.models import Job, Run
from apps.stacks.effective import EffectiveVariables
from apps.stacks.masking import applied_secrets, memory_changing, memory_of, secret_origins
from apps.stacks.models import MaskingRecord
from iacportal.tf.formats.documents import SHOWN_STATE, read_document
from iacportal.tf.formats.events import Event
from iacportal.tf.formats.plan import Plan, ShownState
from iacportal.tf.language.hcl import literal_texts
from iacportal.tf.masking.flow.code import Code
from iacportal.tf.masking.flow.literals import changes_of
from iacportal.tf.masking.flow.origins import leaf
from iacportal.tf.masking.flow.screening import screened
from iacportal.tf.masking.flow.tracer import Tracer
from iacportal.tf.masking.masks import has_mark
from iacportal.tf.masking.secrets import Scrubber, learn_plan, plan_secrets
from iacportal.tf.policy.findings import Finding


class JobMasking:
    _root: RootModule

    def __init__(self, job: Job, scrubber: Scrubber, variables: EffectiveVariables) -> None:
        self._job, self._scrubber = job, scrubber
        self._variables = variables.in_force
        self._secrets = [*variables.secrets, *applied_secrets(job.stack)]
        self._memory = memory_of(job.stack)
        self._tracer: Tracer | None = None
        scrubber.inject(self._secrets)
        scrubber.add(self._memory.values, without=self._memory.plain)

    def follow(self, root: RootModule) -> None:
        """Most of the work is spared a stack that has no secret, until a plan marks something."""
        self._root = root
        has_marks = any(each.sensitive for each in root.module.variables.values())
        if self._secrets or self._memory.values or has_marks:
            self._start_tracer()

    def mark_plan(self, plan: Plan) -> None:
        changes = (change for _, change in changes_of(plan))
        if self._tracer or any(has_mark(c.after_sensitive) for c in changes) or plan_secrets(plan):
            self._start_tracer()
        if self._tracer is None:
            learn_plan(self._scrubber, plan)
            return
        self._tracer.mark_plan(plan, is_applied=self._job.phase == Job.Phase.APPLY)
        persistently(self._remember)

    def learn_applied(self, shown_state: bytes) -> None:
        if self._tracer and (self._secrets or self._memory.values):
            self._tracer.learn_shown_state(
                read_document(shown_state, ShownState, SHOWN_STATE).values
            )
        persistently(self._remember)

    def screened(self, events: Iterable[Event]) -> list[Event]:
        events = withholding.explained(self._job.stack, list(events))
        return list(screened(events, self._tracer) if self._tracer else events)

    def findings(self) -> list[Finding]:
        stack = self._job.stack
        return withholding.findings(stack, self._code) if stack.upstreams.exists() else []

    @cached_property
    def _code(self) -> Code:
        return Code(self._root.workdir, self._job.stack.path, self._job.stack.engine)

    def _start_tracer(self) -> None:
        if self._tracer:
            return
        # A var file is code too, unless the portal has a value that beats it.
        given = {each.name for each in self._variables}
        origins = {
            name: leaf(literals=literal_texts(each.value) if each.hcl else [each.value])
            for name, each in self._root.assignments().items()
            if name not in given
        }
        origins |= secret_origins(self._variables)
        self._tracer = Tracer(self._code, origins, self._secrets, self._memory, self._scrubber)

    def _remember(self) -> None:
        # The others run unreviewed code, or plan against a copy of the state.
        if self._tracer and self._job.run.kind in (Run.Kind.PLAN, Run.Kind.DRIFT):
            with memory_changing(self._job.stack) as memory:
                known = dict(memory.places)
                self._tracer.record_in(memory)
                if self._memory.awaits_code:
                    memory.awaits_code = False
                    if memory.places != known:
                        # Runs whose bundles are gone had no code to be judged by until now.
                        MaskingRecord.objects.filter(stack=self._job.stack).update(is_behind=True)
