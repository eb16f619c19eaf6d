"""A job's part in hiding what its stack's code computes from secret variables."""

from collections.abc import Iterable

from apps.pipelines import withholding
from apps.pipelines.reporter import persistently
from apps.pipelines.root import RootModule
from apps.runs.models import Job, Run
from apps.stacks.effective import EffectiveVariables
from apps.stacks.masking import applied_secrets, memory_changing, memory_of, secret_origins
from iacportal.tf.documents import SHOWN_STATE, read_document
from iacportal.tf.events import Event
from iacportal.tf.findings import Finding
from iacportal.tf.flow.code import Code
from iacportal.tf.flow.origins import leaf
from iacportal.tf.flow.screening import screened
from iacportal.tf.flow.tracer import Tracer
from iacportal.tf.hcl import literal_texts
from iacportal.tf.plan import Plan, ShownState
from iacportal.tf.scrubber import Scrubber


class JobMasking:
    def __init__(self, job: Job, scrubber: Scrubber, variables: EffectiveVariables) -> None:
        self._job, self._scrubber = job, scrubber
        self._variables = variables.in_force
        self._secrets = [*variables.secrets, *applied_secrets(job.stack)]
        self._memory = memory_of(job.stack)
        self._tracer: Tracer | None = None
        scrubber.inject(self._secrets)
        scrubber.add(self._memory.values, without=self._memory.plain)

    def follow(self, root: RootModule) -> None:
        if self._tracer is None:
            stack = self._job.stack
            # A var file is code too, unless the portal has a value that beats it.
            given = {each.name for each in self._variables}
            origins = {
                name: leaf(literals=literal_texts(each.value) if each.hcl else [each.value])
                for name, each in root.assignments().items()
                if name not in given
            }
            origins |= secret_origins(self._variables)
            code = Code(root.workdir, stack.path, stack.engine)
            self._tracer = Tracer(code, origins, self._secrets, self._memory, self._scrubber)

    def mark_plan(self, plan: Plan) -> None:
        assert self._tracer is not None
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
        tracer = self._tracer
        return withholding.findings(self._job.stack, tracer.program.code) if tracer else []

    def _remember(self) -> None:
        # The others run unreviewed code, or plan against a copy of the state.
        if self._tracer and self._job.run.kind in (Run.Kind.PLAN, Run.Kind.DRIFT):
            with memory_changing(self._job.stack) as memory:
                self._tracer.record_in(memory)
