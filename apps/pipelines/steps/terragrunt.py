"""Terragrunt prepares a unit's folder, and then has no further part in the job or in its apply."""

import json
import posixpath
from dataclasses import replace
from functools import cache, partial
from typing import Any

import msgspec

from apps.pipelines.errors import JobFailed
from apps.pipelines.steps import unit_dependencies
from apps.pipelines.steps.allowed import unit_source_problem
from apps.pipelines.steps.checkout import Checkout
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.downloads import checksum_of
from apps.pipelines.steps.engine_version import choose_engine
from apps.pipelines.steps.job_inputs import JobInputs
from apps.pipelines.steps.module_files import fetch_module_files
from apps.pipelines.steps.root import UNIT_RECORD, RootModule
from apps.pipelines.steps.terragrunt_run import CACHE, Ran, Terragrunt, TerragruntFailed
from apps.pipelines.steps.terragrunt_secrets import input_secrets, sensitive_outputs
from apps.pipelines.steps.terragrunt_upstream import backend_config, own_outputs
from iacportal.tf.doctor.versions import engine_satisfies
from iacportal.tf.masking.secrets import Scrubber, config_secrets
from iacportal.tf.policy.findings import Finding
from iacportal.tf.terragrunt import arguments, settings, sources
from iacportal.tf.terragrunt.stand_in import Call
from iacportal.tf.terragrunt.unit import Config, HookKind, Unit, parse_config
from iacportal.tools import Engine


def prepare(job: JobContext, inputs: JobInputs, checkout: Checkout) -> Checkout:
    """With the root module that Terragrunt makes of the stack's unit."""
    if job.spec.limits.refuses_external:
        raise JobFailed(
            f"The environment `{job.spec.limits.environment}` does not allow previews to run "
            "programs, and a Terragrunt unit can run any, with a hook or `run_cmd`. Merge the "
            "change and plan the tracked branch."
        )
    job.log("Preparing the unit with Terragrunt")
    inputs.take_cloud_identity()
    preparation = _Preparation(job, inputs)
    try:
        unit = preparation.prepare(job.stack.path)
    except TerragruntFailed as error:
        advice = unit_dependencies.advice(job, checkout.commit, preparation.upstreams)
        raise JobFailed(f"{error} {advice}".strip()) from None
    # The apply would not get them, and through them the engine would start programs.
    if dropped := job.tmp.drop_credentials():
        job.log(f"The engine does not get {', '.join(f'~/{name}' for name in dropped)}.")
    arguments.require_passable(unit, job.stack.workspace)
    root = RootModule(job.folder.workdir, job.stack, unit)
    known = Scrubber()
    known.inject([*job.spec.secrets.values, *unit.secrets])
    values = root.assignments().values()
    unit.secret_inputs = [each.name for each in values if known.text(each.value) != each.value]
    root.workdir.write(root.path(UNIT_RECORD), msgspec.json.encode(unit))
    job.portal.store_inputs(root.module.variables.values())
    findings = [*checkout.findings, *unit_dependencies.findings(job, unit, checkout.commit)]
    if unit.config.exclude.covers("apply"):
        message = "The unit's `exclude` block excludes it from `apply`. Change it, and plan again."
        findings.append(Finding("unit-excluded", "block", "", message))
    return replace(checkout, root=root, findings=findings)


def require_fitting(root: RootModule, binary: Engine) -> None:
    """The stack's settings can name a version that is not."""
    for constraint in root.unit_constraints:
        if not engine_satisfies(binary.version, constraint.text):
            raise JobFailed(
                f"The unit's `terraform_version_constraint` is {constraint.text}, which "
                f"{binary.version} does not meet. Choose a fitting version in the stack's settings."
            )


class _Preparation:
    """Of the stack's unit, and of each upstream whose backend has to be found."""

    def __init__(self, job: JobContext, inputs: JobInputs) -> None:
        self._job, self._inputs = job, inputs
        # By path: for the stack's own unit, and for the units above it.
        self._answers: dict[str, bytes] = {}
        self._own_outputs: dict[str, bytes | None] = {}
        # For reading outputs. The unit's own is chosen once its code is there.
        self._engine = cache(partial(choose_engine, job))
        self._under_way: list[str] = [posixpath.normpath(job.stack.path)]

    @property
    def upstreams(self) -> dict[str, dict[str, Any]]:
        return {path: _values(answer) for path, answer in self._answers.items()}

    def prepare(self, path: str) -> Unit:
        job = self._job
        terragrunt = Terragrunt(job, self._inputs, path)
        is_upstream = terragrunt.path != self._under_way[0]
        answers = {} if is_upstream else self._answers
        answer = self._own_or_nothing if is_upstream else self._answer
        # A committed one could hold anything.
        terragrunt.empty_cache()
        config = terragrunt.evaluate(answers, answer)
        settings.require_no_role(config, terragrunt.path)
        if not is_upstream:
            settings.require_runnable(config, job.stack.engine, destroys=job.run.mode == "destroy")
        secrets = input_secrets(job, terragrunt, config, answers)
        job.scrubber.inject(secrets)
        source = config.terraform.source or ""
        checksum = self._fetch(terragrunt, config, source) if sources.is_remote(source) else None
        ran = terragrunt.run_answered(("run", "--", "plan"), answers, answer)
        unit = self._unit(terragrunt, ran, config)
        unit.upstreams = {each: _values(answers[each]) for each in ran.asked}
        unit.secrets, unit.source_checksum = secrets, checksum
        root = RootModule(job.folder.workdir, job.stack, unit)
        # A hook may have printed them.
        job.scrubber.insist(config_secrets(root.module))
        job.scrubber.inject(root.marked_values(root.assignments()))
        terragrunt.log(ran)
        return unit

    def _answer(self, path: str) -> bytes:
        return unit_dependencies.outputs_of(self._job, path, partial(self._read_own, path))

    def _own_or_nothing(self, path: str) -> bytes:
        return self._read_own(path) or b"{}"

    def _read_own(self, path: str) -> bytes | None:
        job = self._job
        if path in self._own_outputs:
            return self._own_outputs[path]
        if path in self._under_way:
            cycle = " → ".join([*self._under_way, path])
            raise JobFailed(f"Units depend on each other: {cycle}. Remove one `dependency` block.")
        job.log(f"Reading the outputs of {path}")
        self._under_way.append(path)
        terragrunt = Terragrunt(job, self._inputs, path)
        try:
            root = self._backend_alone(terragrunt)
            root = root or RootModule(job.folder.workdir, job.stack, self.prepare(path))
            outputs = own_outputs(job, self._inputs, root, self._engine)
        finally:
            self._under_way.pop()
            terragrunt.empty_cache()
        job.scrubber.inject(sensitive_outputs(outputs or b"{}"))
        self._own_outputs[path] = outputs
        return outputs

    def _backend_alone(self, terragrunt: Terragrunt) -> RootModule | None:
        """Most backends can be had without the upstream's source, hooks or own upstreams."""
        job = self._job
        terragrunt.empty_cache()
        ran = terragrunt.run("render", "--json", answers={})
        if ran.exit_code != 0:
            return None
        config = parse_config(ran.stdout)
        settings.require_no_role(config, terragrunt.path)
        if not (alone := backend_config(config)):
            return None
        ran = terragrunt.run_config(alone, "run", "--", "plan")
        root = RootModule(job.folder.workdir, job.stack, self._unit(terragrunt, ran, config))
        return root if root.module.backends else None

    def _fetch(self, terragrunt: Terragrunt, config: Config, source: str) -> str:
        """Into the folder where the unit's own run, which has no credentials for it, finds it.

        Returns its checksum.
        """
        job = self._job
        if problem := unit_source_problem(job, terragrunt.path, source):
            raise JobFailed(problem)
        self._run_fetch_hooks(terragrunt, config, "before_hook")
        terragrunt.empty_cache()
        command = ("exec", "--in-download-dir", "--", "/bin/sh", "-c", "pwd -P")
        ran = terragrunt.run_config(sources.fetching_config(source), *command, fetches=True)
        if ran.exit_code != 0:
            raise terragrunt.failure("fetch the source of", ran)
        unit = terragrunt.unit_in(ran.stdout.decode(errors="replace").strip(), config)
        fetch_module_files(job, RootModule(job.folder.workdir, job.stack, unit))
        # The whole package, which lies two folders deep in the cache.
        above, _, below = unit.folder.partition(f"{CACHE}/")
        package = posixpath.join(above, CACHE, *below.split("/")[:2])
        checksum = checksum_of(job.folder.workdir, package)
        self._run_fetch_hooks(terragrunt, config, "after_hook")
        return checksum

    def _run_fetch_hooks(self, terragrunt: Terragrunt, config: Config, kind: HookKind) -> None:
        """Terragrunt runs these only around a download of its own."""
        for hook in config.hooks:
            if hook.kind == kind and "init-from-module" in hook.commands:
                ran = terragrunt.run_hook(hook.execute, hook.working_dir or ".")
                if ran.exit_code != 0:
                    raise terragrunt.failure(f"run the hook {hook.name} of", ran)

    def _unit(self, terragrunt: Terragrunt, ran: Ran, config: Config) -> Unit:
        if not (plan := ran.stand_in.call("plan")):
            raise terragrunt.failure("prepare the unit", ran)
        unit = terragrunt.unit_in(plan.cwd, config)
        # Terragrunt sees no need for `init` if the source has brought a .terraform folder.
        init = ran.stand_in.call("init") or Call(plan.cwd, [], plan.env)
        self._job.folder.workdir.remove(f"{unit.folder}/.terraform")
        terragrunt.remove_repositories(unit.folder)
        arguments.take_calls(unit, init, plan, self._inputs.env)
        return unit


def _values(answer: bytes) -> dict[str, Any]:
    return {name: each["value"] for name, each in json.loads(answer).items()}
