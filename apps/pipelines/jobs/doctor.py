"""The doctor job: gather the facts about a stack, however broken it is, and have them examined."""

import itertools
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial

from django.utils.functional import cached_property

from apps.core.errors import PortalError
from apps.pipelines.errors import EXPLAINED
from apps.pipelines.portal import Examined
from apps.pipelines.spec import DoctorTask
from apps.pipelines.steps import review, terragrunt
from apps.pipelines.steps.checkout import Checkout, fetch_code
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.engine_version import choose_engine
from apps.pipelines.steps.job_inputs import JobInputs
from apps.pipelines.steps.planning import learn_stored_secrets
from apps.pipelines.steps.portal_backend import point_at_portal_if_due
from apps.pipelines.steps.root import PORTAL_FILES, RootModule
from apps.pipelines.steps.state_facts import gather_from_init, gather_from_portal
from iacportal import tools
from iacportal.sandbox import SandboxError
from iacportal.tf.doctor import Facts, examine, outputs
from iacportal.tf.doctor.facts import EngineFact, Unknown
from iacportal.tf.doctor.folder import Folder
from iacportal.tf.doctor.report import Check, Evidence, Report
from iacportal.tf.errors import TfError
from iacportal.tf.masking.secrets import config_secrets
from iacportal.tf.masking.spellings import printable
from iacportal.tools.lockfile import LOCK_FILE

_LOOKUP_SECONDS = 10
_identity = partial(Check, "configuration.cloud-identity", "configuration", "Cloud credentials")


def doctor(job: JobContext, task: DoctorTask) -> Examined:
    visit = _Visit(job, task)
    visit.gather()
    with job.step("Examine"):
        report = visit.report()
        job.log(f"{report.count('fail')} failed, {report.count('warn')} to look at.")
    return Examined(report, visit.facts.backend)


class _Visit:
    def __init__(self, job: JobContext, task: DoctorTask) -> None:
        stack, workdir = job.stack, job.folder.workdir.path
        self.job, self.task = job, task
        self.obstacles: list[str] = []
        self.has_code = False
        self.identity = _identity(
            "skipped", "Not checked, because the engine could not be started."
        )
        self.variables = job.spec.variables["plan"]
        self.facts = Facts(
            folder=Folder(workdir / stack.path, boundary=workdir),
            in_portal=True,
            backend=task.portal_backend if task.state_was_in_portal else None,
            workspace=stack.workspace,
            last_seen=task.last_seen
            or Unknown("no plan or apply in the portal has seen a state yet"),
            last_plan=task.last_plan,
            last_apply=task.last_apply,
            probes=task.probes,
            variables_set=set(self._variable_names()),
            var_files=stack.var_files,
            generated_files=PORTAL_FILES,
        )

    def gather(self) -> None:
        job, facts = self.job, self.facts
        with suppress(TfError):
            learn_stored_secrets(job)
        checkout = root = None
        with self._noting_obstacles("the repository could not be read"), job.step("Check out"):
            checkout = self._check_out()
        if checkout:
            with self._noting_obstacles("Terragrunt could not prepare the unit"):
                root = self._prepare(checkout) if checkout.root.awaits_terragrunt else checkout.root
        binary = self._find_engine(root)
        if root:
            with self._noting_obstacles("the portal cannot run this stack as it is"):
                self._run_tools(root, binary)
        gather_from_portal(job, facts, self.task.portal_lock)

    def report(self) -> Report:
        report = examine(self.facts, self.job.scrubber)
        if not self.has_code:
            report.checks = [self._without_code(check) for check in report.checks]
            report.inventory.backend = self.facts.backend.type if self.facts.backend else ""
        groups = [check.group for check in report.checks]
        first = groups.index("configuration")
        report.checks.insert(first, self._runnable())
        if self.task.identity:
            report.checks.insert(first + 1, self.identity)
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

    def _find_engine(self, root: RootModule | None) -> tools.Engine | None:
        try:
            binary = choose_engine(self.job, root, root.unit_constraints if root else ())
        except tools.ToolError as error:
            self.facts.engine_fix = str(error)
            return None
        self.facts.engine = EngineFact(binary.name, binary.version)
        self.facts.engine_fix = (
            "Choose a fitting engine and version in the stack's settings. An administrator "
            "installs one on the workers with `iacportal tools install`."
        )
        return binary

    def _check_out(self) -> Checkout:
        checkout, base = fetch_code(self.job), f"/{self.job.stack.path}"
        files = self.job.remote.files(checkout.commit)
        self.facts.tracked = [posixpath.relpath(f"/{file}", base) for file in files]
        return checkout

    def _prepare(self, checkout: Checkout) -> RootModule:
        job, facts = self.job, self.facts
        if self.task.identity:
            self._try_identity()
        with job.step("Prepare the unit"):
            checkout = terragrunt.prepare(job, self.inputs, checkout)
        self.obstacles += [each.message for each in checkout.findings if each.level == "block"]
        root = checkout.root
        facts.folder = Folder(root.workdir.resolve(root.folder), boundary=root.workdir.path)
        facts.variables_set = {*facts.variables_set, *root.assignments()}
        facts.var_files = []
        return root

    def _run_tools(self, root: RootModule, binary: tools.Engine | None) -> None:
        job, facts = self.job, self.facts
        root.require_configuration()
        self.has_code = True
        job.scrubber.add(config_secrets(root.module))
        facts.backend = self.task.portal_backend if root.keeps_state_in_portal else None
        facts.lock_file = root.read(LOCK_FILE) or b""
        job.sandbox.check()
        facts.has_program = self._program_finder()
        engine = StackEngine(job, root, binary, self.inputs) if binary else None
        with job.step("Lint"):
            self._lint(root, engine)
        root.require_plannable()
        if engine:
            terragrunt.require_fitting(root, engine.binary)
            if self.task.identity and not root.unit:
                self._try_identity()
            gather_from_init(job, engine, facts)
        else:
            point_at_portal_if_due(root)
            self._leave_unchecked("there is no usable engine")

    @cached_property
    def inputs(self) -> JobInputs:
        return JobInputs(self.job, "plan")

    def _try_identity(self) -> None:
        """Give the engine a plan's credentials. Raises what would stop a plan."""
        try:
            self.inputs.take_cloud_identity()
            self.job.portal.foresee_apply()
        except PortalError as error:
            said = [Evidence(printable(self.job.scrubber.text(error.detail)))]
            fix = "Correct the stack's cloud identity, or the trust that the cloud gives it."
            summary = "A job does not get the credentials it should."
            self.identity = _identity("fail", summary, said, fix)
            raise
        evidence = [Evidence(text) for text in self.job.portal.identities()]
        self.identity = _identity("pass", self.task.identity, evidence)

    def _lint(self, root: RootModule, engine: StackEngine | None) -> None:
        if self.task.lints:
            self.facts.tflint = outputs.lint_step(review.lint(self.job, root.folder))
        else:
            self.facts.tflint = Unknown("the stack's policy switches tflint off")
        if engine:
            result = engine.run_bare("fmt", "-check", "-no-color")
            self.facts.fmt = outputs.fmt_step(
                result.exit_code, result.stdout.read_bytes(), result.stderr.read_bytes()
            )

    def _program_finder(self) -> Callable[[str], bool]:
        folder, sandbox, numbers = self.job.folder, self.job.sandbox, itertools.count()
        own = (each for each in self.variables if each.kind == "env")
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
            if variable.kind == "terraform":
                yield variable.name
            elif variable.kind != "backend" and variable.name.startswith("TF_VAR_"):
                yield variable.name.removeprefix("TF_VAR_")

    @contextmanager
    def _noting_obstacles(self, reason: str) -> Iterator[None]:
        try:
            yield
        except EXPLAINED as error:
            self.obstacles.append(printable(self.job.scrubber.text(str(error))))
            self.job.log(self.obstacles[-1])
            self._leave_unchecked(reason)

    def _leave_unchecked(self, reason: str) -> None:
        for name in ("init", "fmt", "validate", "tflint", "reachable", "lock", "state", "tracked"):
            if getattr(self.facts, name) is None:
                setattr(self.facts, name, Unknown(reason))
