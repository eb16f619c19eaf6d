"""The engine as one stack runs it: with that stack's variables, credentials and backend."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from django.conf import settings

from apps.credentials.aws import DISPLACED_BY_A_ROLE
from apps.credentials.granting import TOKEN_FILE_VARIABLE
from apps.pipelines import host
from apps.pipelines.errors import JobFailed
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.root import PLAN_FILE, RootModule
from apps.plans.manifest import AwsCaller, StateRevision
from apps.runs.models import Job
from apps.stacks.effective import variables_for
from apps.stacks.models import Variable
from apps.states.tokens import job_token_create
from iacportal import git
from iacportal.sandbox import Mount, remove_tree
from iacportal.tf.engine.session import EngineSession, Result, Watch
from iacportal.tf.formats.plan import Plan, parse_engine_plan
from iacportal.tf.formats.state import State
from iacportal.tf.language import varfiles
from iacportal.tf.masking.secrets import config_secrets
from iacportal.tools import Engine

Kind = Variable.Kind

_RETRY_WAIT_SECONDS = 2
# An apply must outlast five minutes without its backend. A plan can simply be made again.
_RETRIES = {"plan": 5, "apply": 160}
# Vault's provider takes no path to a token.
_VAULT_TOKEN_VARIABLE = "TERRAFORM_VAULT_AUTH_JWT"


class StackEngine:
    def __init__(self, context: JobContext, root: RootModule, engine: Engine) -> None:
        self.context = context
        self.root = root
        self.engine = engine
        self._sandbox = host.sandbox()
        self.env: dict[str, str] = {}
        self._state_env: dict[str, str] = {}
        self._take_credentials(context.job.phase)
        self._session = EngineSession(
            engine=engine,
            sandbox=self._sandbox,
            store=host.provider_store(),
            workdir=root.workdir,
            root=context.stack.path,
            scratch=context.folder.scratch,
            env={},
            mounts=[],
            watch=context.watch,
            keep_fds=[context.folder.lock_fd],
        )
        declared = root.module.variables
        self._portal_values = [
            # As with `-var`, text given to a list, map or object variable is read as HCL.
            varfiles.Assignment(v.name, v.value, v.hcl or _is_complex(root, v.name))
            for v in self._of_kind(Kind.TERRAFORM)
            # A set serves many stacks, and the engine warns of each value that it has no use for.
            if not v.is_shared or v.name in declared or root.module.unreadable
        ]
        self.values = root.assignments() | {each.name: each for each in self._portal_values}
        context.scrubber.insist(config_secrets(root.module))
        context.scrubber.inject(
            each.value
            for name, each in self.values.items()
            if name in declared and (declared[name].sensitive or declared[name].ephemeral)
        )

    def connect_state(self, *, in_portal: bool, backend_type: str) -> None:
        """Give the engine the job's token, if it has any use for it."""
        stack = self.context.stack
        # A stack's own http backend would be sent these variables, token and all.
        if not in_portal and (backend_type == "http" or not stack.upstreams.exists()):
            return
        token = job_token_create(self.context.job)
        self.context.scrubber.inject([token])
        self._state_env = {
            "TF_HTTP_USERNAME": "job",
            "TF_HTTP_PASSWORD": token,
            "TF_HTTP_RETRY_WAIT_MAX": str(_RETRY_WAIT_SECONDS),
        }
        if in_portal:
            names = ("TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS")
            self._state_env |= dict.fromkeys(names, f"{settings.STATE_URL}/state/{stack.slug}")
        self._add_state_env(self.context.job.phase)

    def take_cloud_identity(self, phase: str) -> None:
        """Add the phase's temporary AWS keys and its token file, if the stack has either."""
        context = self.context
        grant = context.grantor.grant(phase)
        context.scrubber.inject(grant.secrets)
        if caller := grant.caller:
            context.log(f"AWS: account {caller.account}, as {caller.arn}")
            if caller.keys:
                kept = {name: v for name, v in self.env.items() if name not in DISPLACED_BY_A_ROLE}
                self.env = {**kept, **caller.keys}
        if grant.token:
            self.env[TOKEN_FILE_VARIABLE] = self._write_input("identity-token", grant.token)
            self.env.setdefault(_VAULT_TOKEN_VARIABLE, grant.token)

    def drop_to_plan_credentials(self) -> None:
        """From here on, an apply's job gives the engine only what a plan would get."""
        remove_tree(self._inputs.source)
        self._take_credentials(Job.Phase.PLAN)
        if self._state_env:
            self._add_state_env(Job.Phase.PLAN)
        self.take_cloud_identity(Job.Phase.PLAN)

    def var_args(self) -> list[str]:
        """The portal's variables come last, so they beat the repository's."""
        files = [f"-var-file={name}" for name in self.context.stack.var_files]
        return [*files, *self.file_arg("-var-file", "portal.tfvars", self._portal_values)]

    def early_var_args(self) -> list[str]:
        """OpenTofu lets variables into backends and module sources, so most commands need them."""
        return self.var_args() if self.engine.name == "tofu" else []

    def file_arg(self, flag: str, name: str, values: Sequence[varfiles.Assignment]) -> list[str]:
        """Values go by file: an argument would show in the process list."""
        return (
            [f"{flag}={self._write_input(name, varfiles.render_tfvars(values))}"] if values else []
        )

    def init(self, *, in_portal: bool, with_backend: bool = True) -> Result:
        backend_values = [
            varfiles.Assignment(v.name, v.value, v.hcl)
            for v in self._of_kind(Kind.BACKEND)
            if not (in_portal and v.is_shared)
        ]
        if in_portal and backend_values:
            raise JobFailed(
                "The stack has backend settings, but its state is kept in the portal. Delete "
                "them, or declare the backend that they are for in the configuration."
            )
        backend_args = [
            *(f"-backend-config={name}" for name in self.context.stack.backend_files),
            *self.file_arg("-backend-config", "portal.tfbackend", backend_values),
        ]
        args = [*self.var_args(), *(backend_args if with_backend else ["-backend=false"])]
        keys = self._private_mount("module-keys")
        git_env = git.access_environment(
            self.context.module_access, folder=keys.source, seen_as=self._sandbox.path_of(keys)
        )
        env = {**self.env, **git_env, **self._registry_tokens()}
        return self._session.init(args, env=env, mounts=[self._inputs, keys])

    def restore_providers(self) -> None:
        self._session.restore_providers(env=self._registry_tokens())

    def run(self, *args: str, watch: Watch | None = None, record: str | None = None) -> Result:
        return self._session.run(
            args, env=self.env, mounts=[self._inputs], watch=watch, record=record
        )

    def run_bare(self, *args: str, record: str | None = None) -> Result:
        """For commands that need no credentials."""
        return self._session.run(args, record=record)

    def output_of(self, result: Result, doing: str) -> bytes:
        if result.exit_code != 0:
            said = self.context.scrubber.text(result.stderr.read_text(errors="replace"))
            summary = next((line for line in said.splitlines() if "Error" in line), said[:300])
            raise JobFailed(f"The engine could not {doing}. {summary.strip('│ ')[:500]}")
        return result.stdout.read_bytes()

    def show_plan(self) -> bytes:
        shown = self.run_bare("show", "-json", "-no-color", PLAN_FILE)
        return self.output_of(shown, "read the plan file")

    def follow_code(self) -> None:
        """Once modules are installed, and before the engine prints anything about resources."""
        self.context.masking.follow(self.root)

    def read_plan(self, shown: bytes | None = None) -> Plan:
        """With masks on what comes from secret variables. The scrubber learns its secrets."""
        self.follow_code()
        plan = parse_engine_plan(shown or self.show_plan())
        self.context.masking.mark_plan(plan)
        return plan

    def pull_state(self, *, watch: Watch | None = None) -> bytes:
        pulled = self.run("state", "pull", "-no-color", *self.early_var_args(), watch=watch)
        return self.output_of(pulled, "read the state").strip()

    def _take_credentials(self, phase: str) -> None:
        self._variables = variables_for(self.context.variables, phase)
        # Outside the workdir, so that none of it is sealed into the bundle.
        self._inputs = self._private_mount("inputs")
        self.env = {v.name: v.value for v in self._of_kind(Kind.ENV)} | {
            v.name: self._write_input(f"file-{v.name}", v.value) for v in self._of_kind(Kind.FILE)
        }

    def _add_state_env(self, phase: str) -> None:
        self.env = {name: v for name, v in self.env.items() if not name.startswith("TF_HTTP_")}
        self.env |= {**self._state_env, "TF_HTTP_RETRY_MAX": str(_RETRIES[phase])}

    def _registry_tokens(self) -> Mapping[str, str]:
        return {
            f"TF_TOKEN_{access.host.replace('-', '__').replace('.', '_')}": access.token
            for access in self.context.module_access
            if access.token
        }

    def _of_kind(self, kind: Variable.Kind) -> Iterable[Variable]:
        return (variable for variable in self._variables if variable.kind == kind)

    def _private_mount(self, name: str) -> Mount:
        folder: Path = self.context.folder.path / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return Mount(folder, f"/iacportal/{name}")

    def _write_input(self, name: str, text: str) -> str:
        path = self._inputs.source / name
        path.touch(mode=0o600)
        path.write_bytes(text.encode())
        return f"{self._sandbox.path_of(self._inputs)}/{name}"


def revision_of(state: State | None) -> StateRevision:
    """Some backends make up a new lineage each time that they find nothing stored."""
    if state is None or (state.serial == 0 and state.manages_nothing):
        return StateRevision()
    return StateRevision(state.lineage, state.serial)


def foresee_apply(context: JobContext) -> AwsCaller | None:
    """For the manifest. Raises if the apply would act in another account than the expected one."""
    caller = context.grantor.foresee_apply()
    return AwsCaller(caller.account, caller.arn) if caller else None


def _is_complex(root: RootModule, name: str) -> bool:
    return name in root.module.variables and root.module.variables[name].is_complex
