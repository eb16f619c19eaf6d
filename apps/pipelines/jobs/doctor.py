"""The doctor job: gather the facts about a stack, however broken it is, and have them examined."""

import itertools
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial

from apps.doctor import records
from apps.doctor.services import report_store
from apps.pipelines import host
from apps.pipelines.errors import EXPLAINED
from apps.pipelines.steps import read_back, review
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.identity_facts import IdentityTrial
from apps.pipelines.steps.initialise import choose_engine, fetch_root
from apps.pipelines.steps.root import PORTAL_FILES, RootModule
from apps.pipelines.steps.state_facts import gather_from_init, gather_from_portal
from apps.policies.policy import policy_of
from apps.runs.checks import check_finish
from apps.stacks.effective import variables_for
from apps.stacks.models import Variable
from apps.verification.selectors import last_probe_results
from iacportal import tools
from iacportal.sandbox import SandboxError
from iacportal.tf.doctor import Facts, examine, outputs
from iacportal.tf.doctor.facts import EngineFact, Probe, Unknown
from iacportal.tf.doctor.folder import Folder
from iacportal.tf.doctor.report import Check, Evidence, Report
from iacportal.tf.engine.lint import RULE as LINT_RULE
from iacportal.tf.errors import TfError
from iacportal.tf.masking.secrets import config_secrets
from iacportal.tf.masking.spellings import printable
from iacportal.tools.lockfile import LOCK_FILE

_LOOKUP_SECONDS = 10


def doctor(context: JobContext) -> Callable[[], None]:
    """Do the work, and return what commits its result."""
    visit = _Visit(context)
    visit.gather()
    with context.step("Examine"):
        report = visit.report()
        context.log(f"{report.count('fail')} failed, {report.count('warn')} to look at.")
    store = partial(report_store, report=report, backend=visit.facts.backend)
    return partial(check_finish, context.job, store)


class _Visit:
    def __init__(self, context: JobContext) -> None:
        stack, workdir = context.stack, context.folder.workdir.path
        self.context = context
        self.obstacles: list[str] = []
        self.has_code = False
        self.trial = IdentityTrial() if context.identity.is_configured else None
        self.variables = variables_for(context.variables, context.job.phase)
        self.facts = Facts(
            folder=Folder(workdir / stack.path, boundary=workdir),
            backend=records.portal_backend(stack) if records.state_was_in_portal(stack) else None,
            workspace=stack.workspace,
            last_seen=records.last_seen(stack),
            last_plan=records.last_plan(stack),
            last_apply=records.last_apply(stack),
            probes=[Probe(p.name, p.passed, p.detail) for p in last_probe_results(stack)],
            variables_set=set(self._variable_names()),
            var_files=stack.var_files,
            generated_files=PORTAL_FILES,
        )

    def gather(self) -> None:
        context, facts = self.context, self.facts
        with suppress(TfError):
            read_back.learn_stored_secrets(context)
        binary = self._find_engine()
        root = None
        with self._noting_obstacles("the repository could not be read"), context.step("Check out"):
            root = self._check_out()
        if root:
            with self._noting_obstacles("the portal cannot run this stack as it is"):
                self._run_tools(root, binary)
        gather_from_portal(context, facts)

    def report(self) -> Report:
        report = examine(self.facts, self.context.scrubber)
        if not self.has_code:
            report.checks = [self._without_code(check) for check in report.checks]
            report.inventory.backend = self.facts.backend.type if self.facts.backend else ""
        groups = [check.group for check in report.checks]
        first = groups.index("configuration")
        report.checks.insert(first, self._runnable())
        if self.trial:
            report.checks.insert(first + 1, self.trial.check)
        return report

    def _without_code(self, check: Check) -> Check:
        """Finding nothing wrong in code that was never read is no pass."""
        known = ("state", "history", "backend") if self.facts.backend else ("state", "history")
        if check.group in known or check.id in ("engine.present", "engine.state-writer"):
            return check
        summary = "Not checked, because the stack's code could not be read."
        return Check(check.id, check.group, check.title, "skipped", summary)

    def _runnable(self) -> Check:
        """The one check that only the portal can make: whether a plan would even start."""
        check = partial(
            Check, "configuration.runnable", "configuration", "The portal can run the stack"
        )
        if not self.obstacles:
            return check("pass", "Its code was checked out, and nothing in it is refused.")
        evidence = [Evidence(text) for text in self.obstacles]
        fix = "Correct this in the repository, the stack's settings or the worker, and check again."
        return check("fail", "A plan would be refused before the engine starts.", evidence, fix)

    def _find_engine(self) -> tools.Engine | None:
        try:
            binary = choose_engine(self.context.run)
        except tools.ToolError as error:
            self.facts.engine_fix = str(error)
            return None
        self.facts.engine = EngineFact(binary.name, binary.version)
        self.facts.engine_fix = (
            "Choose a fitting engine and version in the stack's settings. An administrator "
            "installs one on the workers with `iacportal tools install`."
        )
        return binary

    def _check_out(self) -> RootModule:
        context, remote = self.context, self.context.remote()
        root, _ = fetch_root(context, remote)
        files = remote.files(context.run.commit)
        self.facts.tracked = [
            posixpath.relpath(f"/{file}", f"/{root.stack.path}") for file in files
        ]
        return root

    def _run_tools(self, root: RootModule, binary: tools.Engine | None) -> None:
        context, facts = self.context, self.facts
        root.require_configuration()
        self.has_code = True
        context.scrubber.add(config_secrets(root.module))
        facts.backend = records.portal_backend(root.stack) if root.keeps_state_in_portal else None
        facts.lock_file = root.read(LOCK_FILE) or b""
        host.sandbox().check()
        facts.has_program = self._program_finder()
        engine = StackEngine(context, root, binary) if binary else None
        with context.step("Lint"):
            self._lint(engine)
        root.require_plannable()
        if engine:
            if self.trial:
                self.trial.run(engine)
            gather_from_init(engine, facts)
        else:
            root.point_at_portal_if_due()
            self._leave_unchecked("the engine is not installed")

    def _lint(self, engine: StackEngine | None) -> None:
        policy = policy_of(self.context.stack)
        if policy.is_off(LINT_RULE):
            self.facts.tflint = Unknown("the stack's policy switches tflint off")
        else:
            self.facts.tflint = outputs.lint_step(review.lint(self.context, policy))
        if engine:
            result = engine.run_bare("fmt", "-check", "-no-color")
            self.facts.fmt = outputs.fmt_step(
                result.exit_code, result.stdout.read_bytes(), result.stderr.read_bytes()
            )

    def _program_finder(self) -> Callable[[str], bool]:
        folder, sandbox, numbers = self.context.folder, host.sandbox(), itertools.count()
        own = (each for each in self.variables if each.kind == Variable.Kind.ENV)
        env = {each.name: each.value for each in own if each.name == "PATH"}

        @cache
        def has_program(name: str) -> bool:
            try:
                process = sandbox.start(
                    ["/bin/sh", "-c", 'command -v -- "$0"', name],
                    workdir=folder.workdir.path,
                    env=env,
                    record=folder.scratch / f"program-{next(numbers)}",
                    keep_fds=[folder.lock_fd],
                )
            except SandboxError:  # No program can have such a name.
                return False
            return process.wait(_LOOKUP_SECONDS) == 0

        return has_program

    def _variable_names(self) -> Iterator[str]:
        for variable in self.variables:
            if variable.kind == Variable.Kind.TERRAFORM:
                yield variable.name
            elif variable.kind != Variable.Kind.BACKEND and variable.name.startswith("TF_VAR_"):
                yield variable.name.removeprefix("TF_VAR_")

    @contextmanager
    def _noting_obstacles(self, reason: str) -> Iterator[None]:
        try:
            yield
        except EXPLAINED as error:
            self.obstacles.append(printable(self.context.scrubber.text(str(error))))
            self.context.log(self.obstacles[-1])
            self._leave_unchecked(reason)

    def _leave_unchecked(self, reason: str) -> None:
        for name in ("init", "fmt", "validate", "tflint", "reachable", "lock", "state", "tracked"):
            if getattr(self.facts, name) is None:
                setattr(self.facts, name, Unknown(reason))
