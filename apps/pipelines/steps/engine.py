"""The engine as one stack runs it: with that stack's variables, credentials and backend."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

from django.conf import settings

from apps.pipelines import host
from apps.pipelines.errors import EXPLAINED, JobFailed
from apps.pipelines.spec import RunSpec
from apps.pipelines.steps.allowed import admit
from apps.pipelines.steps.constants import Constants
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.job_inputs import JobInputs, module_access, registry_tokens
from apps.pipelines.steps.origin import origin_of
from apps.pipelines.steps.portal_values import portal_values
from apps.pipelines.steps.root import PLAN_FILE, SELECTED_WORKSPACE, RootModule
from apps.plans.manifest import StateRevision
from iacportal.sandbox import Mount, remove_tree
from iacportal.tf.engine.session import EngineSession, Result, Watch
from iacportal.tf.formats.plan import Plan, parse_engine_plan
from iacportal.tf.formats.plan_file import plan_file_errored
from iacportal.tf.formats.state import State, parse_state
from iacportal.tf.language import varfiles
from iacportal.tf.language.backends import InitialisedBackend
from iacportal.tf.language.hosted_workspace import HOSTED_BACKENDS, local_only_env
from iacportal.tf.language.state_location import state_location
from iacportal.tf.masking.secrets import config_secrets, state_secrets
from iacportal.tf.terragrunt.arguments import for_backends
from iacportal.tools import Engine
from iacportal.tools.capabilities import EARLY_VARIABLES, PLAN_JSON_HAS_ERRORED

HAS_CHANGES = 2
# Where no later command takes it for part of the configuration.
GENERATED_FILE = ".terraform/generated.tf"

_MODE_FLAGS = {"destroy": ["-destroy"], "refresh_only": ["-refresh-only"]}
_RUN_CODE = ("plan", "apply", "import")
_RETRY_WAIT_SECONDS = 2
# An apply must outlast five minutes without its backend. A plan can simply be made again.
_RETRIES = {"plan": 5, "apply": 160}


class StackEngine:
    """Every engine command of a job is put together and started here."""

    def __init__(
        self, job: JobContext, root: RootModule, binary: Engine, given: JobInputs | None = None
    ) -> None:
        self._job, self.root, self.binary = job, root, binary
        self._given = given or JobInputs(job, job.spec.phase)
        self._state_env: dict[str, str] = {}
        self._portal_values = portal_values(root, self._given.of_kind("terraform"))
        self.values = root.assignments() | {each.name: each for each in self._portal_values}
        # A unit's inputs are in the environment, which `show` does not get.
        constants = self.values.values() if root.unit else self._portal_values
        self._constants = Constants(job, root, binary, constants)
        self._session = EngineSession(
            engine=binary,
            sandbox=job.sandbox,
            store=host.provider_store(),
            workdir=root.workdir,
            root=root.folder,
            scratch=job.folder.scratch,
            env={},
            mounts=self._constants.mounts,
            watch=job.watch,
            keep_fds=[job.folder.lock_fd],
            admit=partial(admit, job, root),
        )
        job.scrubber.insist(config_secrets(root.module))
        job.scrubber.inject(root.marked_values(self.values))
        job.scrubber.inject(root.unit.secrets if root.unit else ())

    @property
    def inputs(self) -> Mount:
        return self._given.mount

    @property
    def env(self) -> Mapping[str, str]:
        """That of a command which only reaches the backend."""
        return self._given.env | self._unit_env("state")

    def connect_state(self, *, in_portal: bool, backend_type: str) -> None:
        """Give the engine the job's token, if it has any use for it."""
        stack = self._job.stack
        # A stack's own http backend would be sent these variables, token and all.
        if not in_portal and (backend_type == "http" or not stack.has_upstreams):
            return
        token = self._job.portal.state_token()
        self._job.scrubber.inject([token])
        self._state_env = {
            "TF_HTTP_USERNAME": "job",
            "TF_HTTP_PASSWORD": token,
            "TF_HTTP_RETRY_WAIT_MAX": str(_RETRY_WAIT_SECONDS),
        }
        if in_portal:
            names = ("TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS")
            self._state_env |= dict.fromkeys(names, f"{settings.STATE_URL}/state/{stack.slug}")
        self._add_state_env()

    def take_cloud_identity(self) -> None:
        self._given.take_cloud_identity()

    def drop_to_plan_credentials(self) -> None:
        """From here on, an apply's job gives the engine only what a plan would get."""
        remove_tree(self.inputs.source)
        self._job.tmp.drop_credentials()
        self._given = JobInputs(self._job, "plan")
        if self._state_env:
            self._add_state_env()
        self.take_cloud_identity()

    def var_args(self) -> list[str]:
        """The portal's variables come last, so they beat the repository's."""
        return [
            *self.root.var_args,
            *self.file_arg("-var-file", "portal.tfvars", self._portal_values),
        ]

    def early_var_args(self) -> list[str]:
        """For commands that load modules, whose sources can be made of variables."""
        return self.backend_var_args() or self._constants.args

    def backend_var_args(self) -> list[str]:
        """For commands that load only the backend."""
        return self.var_args() if self.binary in EARLY_VARIABLES else []

    def plan_args(self, flags: list[str]) -> list[str]:
        wait = f"-lock-timeout={self._job.stack.lock_timeout_seconds}s"
        fixed = ["plan", "-json", "-input=false", "-detailed-exitcode", f"-out={PLAN_FILE}", wait]
        parallelism = self._job.stack.parallelism_flags or self.root.parallelism_flags("plan")
        return [*fixed, *parallelism, *flags, *self.var_args()]

    def file_arg(self, flag: str, name: str, values: Sequence[varfiles.Assignment]) -> list[str]:
        """Values go by file: an argument would show in the process list."""
        return (
            [f"{flag}={self._given.write(name, varfiles.render_tfvars(values))}"] if values else []
        )

    def init(self, *, in_portal: bool, with_backend: bool = True) -> Result:
        backend_values = [
            varfiles.Assignment(v.name, v.value, v.hcl)
            for v in self._given.of_kind("backend")
            if not (in_portal and v.is_shared)
        ]
        if in_portal and backend_values:
            raise JobFailed(
                "The stack has backend settings, but its state is kept in the portal. Delete "
                "them, or declare the backend that they are for in the configuration."
            )
        backend_args = [
            *([] if in_portal else self.root.backend_args),
            *self.file_arg("-backend-config", "portal.tfbackend", backend_values),
        ]
        args = [*self.var_args(), *(backend_args if with_backend else ["-backend=false"])]
        access, keys = module_access(self._job)
        own = self._unit_env("init")
        if self._job.spec.source.module_access:
            own = for_backends(own)
        with self._given.renewing(own | access) as env:
            pull_args, mounts = self.early_var_args(), [self.inputs, keys]
            init = partial(self._session.init, args, pull_args=pull_args, env=env, mounts=mounts)
            return self._in_workspace(init) if with_backend else init()

    def init_backend(self) -> Result:
        """Once modules and providers are installed, so without the credentials for those."""
        args = ["-get=false", *self.var_args()]
        with self._given.renewing(self._unit_env("init")) as env:
            return self._session.run_init(args, env=env, mounts=[self.inputs])

    def restore_providers(self) -> None:
        self._session.restore_providers(env=registry_tokens(self._job))

    def run(self, *args: str, watch: Watch | None = None, record: str | None = None) -> Result:
        with self._given.renewing(self._unit_env(args[0])) as env:
            env = {**env, **local_only_env(self.root.declared_backend)}
            mounts = [self.inputs, *([self._job.tmp.mount] if args[0] in _RUN_CODE else [])]
            return self._session.run(args, env=env, mounts=mounts, watch=watch, record=record)

    def run_bare(self, *args: str, record: str | None = None) -> Result:
        """For commands that need no credentials."""
        return self._session.run(args, record=record)

    def output_of(self, result: Result, doing: str) -> bytes:
        if result.exit_code != 0:
            said = self._job.scrubber.text(result.stderr.read_text(errors="replace"))
            summary = next((line for line in said.splitlines() if "Error" in line), said[:300])
            raise JobFailed(f"The engine could not {doing}. {summary.strip('│ ')[:500]}")
        return result.stdout.read_bytes()

    def show_plan(self) -> bytes:
        shown = self.run_bare("show", "-json", "-no-color", *self._constants.args, PLAN_FILE)
        return self.output_of(shown, "read the plan file")

    def follow_code(self) -> None:
        """Once modules are installed, and before the engine prints anything about resources."""
        self._job.masking.follow(self.root)

    def read_plan(self, shown: bytes | None = None) -> Plan:
        """With masks on what comes from secret variables. The scrubber learns its secrets."""
        self.follow_code()
        plan = parse_engine_plan(shown or self.show_plan())
        plan.origin = origin_of(self._job, self.root)
        self._job.masking.mark_plan(plan)
        if self.binary not in PLAN_JSON_HAS_ERRORED:
            plan.stated_errored = plan_file_errored(self.root.read(PLAN_FILE) or b"")
        return plan

    def learn_from_failed_plan(self) -> None:
        """It often still writes its file, and only that marks what it has read."""
        with suppress(*EXPLAINED):
            self.read_plan()

    def pull_state(self, *, watch: Watch | None = None) -> bytes:
        pulled = self.run("state", "pull", "-no-color", *self.early_var_args(), watch=watch)
        return self.output_of(pulled, "read the state").strip()

    def claim_state(self, backend: InitialisedBackend) -> str:
        """Why the stack's own backend is another's, or nothing. Select the workspace first."""
        location = state_location(backend, self.env, self._job.stack.workspace)
        lineage = cache(lambda: revision_in(self.pull_state()).lineage)
        return self._job.portal.claim_state(location, lineage)

    def take_stock(self, *, in_portal: bool, watch: Watch | None = None) -> None:
        """Have the state's inventory stored, and a snapshot if the backend is the stack's own."""
        portal = self._job.portal
        content = portal.read_state("held") if in_portal else self.pull_state(watch=watch)
        state = parse_state(content) if content else None
        if state and revision_of(state) != StateRevision():
            self._job.scrubber.add(state_secrets(state))
            portal.store_inventory(state, self._job.scrubber, b"" if in_portal else content)

    def _in_workspace(self, init: Callable[[], Result]) -> Result:
        """`init` installs the providers of only the selected workspace's state."""
        root, workspace = self.root, self.root.backend_workspace
        if workspace == "default":
            return init()
        root.workdir.write(root.path(SELECTED_WORKSPACE), workspace.encode())
        result = init()
        if result.exit_code == 0 or root.declared_backend in HOSTED_BACKENDS:
            return result
        # It may not exist yet. Only hosted backends have no default workspace to start from.
        root.remove(SELECTED_WORKSPACE)
        return init()

    def _add_state_env(self) -> None:
        retries = {"TF_HTTP_RETRY_MAX": str(_RETRIES[self._given.phase])}
        self._given.env = _without_http_settings(self._given.env) | self._state_env | retries

    def _unit_env(self, command: str) -> dict[str, str]:
        unit = self.root.unit
        env = dict(unit.env_for(command, self._given.phase)) if unit else {}
        # Terragrunt never saw the apply's own variables, so it had at most a default for them.
        unseen = {each.name for kind in ("env", "file") for each in self._given.of_kind(kind)}
        unseen -= {each.name for each in self._job.spec.variables["plan"]}
        env = {name: value for name, value in env.items() if name not in unseen}
        return _without_http_settings(env) if self._state_env else env


def revision_of(state: State | None) -> StateRevision:
    """Some backends make up a new lineage each time that they find nothing stored."""
    if state is None or (state.serial == 0 and state.manages_nothing):
        return StateRevision()
    return StateRevision(state.lineage, state.serial)


def revision_in(state: bytes) -> StateRevision:
    return revision_of(parse_state(state) if state else None)


def plan_flags(run: RunSpec) -> list[str]:
    replace = [f"-replace={address}" for address in run.replace]
    targets = [f"-target={address}" for address in run.targets]
    generate = [f"-generate-config-out={GENERATED_FILE}"] if run.generates_config else []
    return ["-refresh=true", *_MODE_FLAGS.get(run.mode, []), *replace, *targets, *generate]


def _without_http_settings(env: Mapping[str, str]) -> dict[str, str]:
    """They could send the job's state token elsewhere."""
    return {name: value for name, value in env.items() if not name.startswith("TF_HTTP_")}
