"""The demo's people, environments and stacks."""

import json
import secrets

from django.conf import settings
from django.db import transaction

from apps.accounts.models import Role, Team, User
from apps.accounts.services import global_grant_create, team_save, user_create
from apps.core.actor import Actor
from apps.core.errors import Conflict
from apps.demo.aws import Moto
from apps.demo.locations import CLOUD_IN_SANDBOX, cloud_dir, demo_dir
from apps.demo.repos import repo_create, repo_write
from apps.drift.services import schedule_set
from apps.stacks.models import Environment, Stack, Variable
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.environments import environment_save
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create, stack_set_archived
from apps.stacks.services.variables import variable_set
from iacportal.files import write_private

DEMO = Actor.system("demo")

_ROLES = {
    "requester": Role.OPERATOR,
    "approver1": Role.APPROVER,
    "approver2": Role.APPROVER,
    "manager": Role.VIEWER,
    "admin": Role.ADMIN,
}
# Name, repository, path, owner team, tag, description.
STACKS = (
    ("dev-network", "platform", "live/dev/network", "Platform", "network", "Network and subnets"),
    ("dev-web", "platform", "live/dev/web", "Storefront", "shop", "The shop's web servers"),
    ("dev-certificates", "certificates", ".", "Platform", "tls", "The shop's TLS certificate"),
    ("prod-network", "platform", "live/prod/network", "Platform", "network", "Network and subnets"),
    ("prod-web", "platform", "live/prod/web", "Storefront", "shop", "The shop's web servers"),
    ("prod-database", "platform", "live/prod/database", "Storefront", "shop", "Orders database"),
)
_PROMOTED_FROM = {"prod-network": "dev-network", "prod-web": "dev-web"}
AWS_STACKS = ("dev-aws", "prod-aws")

READER, UPSTREAM = "dev-web", "dev-network"

_ADDRESS = "network_state"
_LOAD_BALANCER = """\
variable "network_state" {
  type = string
}

data "terraform_remote_state" "network" {
  backend = "http"
  config = {
    address = var.network_state
  }
}

resource "local_file" "load_balancer" {
  filename = "${var.cloud}/dev/web/load-balancer.json"
  content = jsonencode({
    network = data.terraform_remote_state.network.outputs.network_id
    servers = module.web.servers
  })
}
"""


def demo_install(*, sandboxed: bool) -> dict[str, str]:
    """Create the demo at first start. Returns each account's first password."""
    sign_ins = demo_dir() / "sign-ins.json"
    if not User.objects.exists():
        passwords = {name: secrets.token_urlsafe(9) for name in _ROLES}
        write_private(sign_ins, json.dumps(passwords))
        with transaction.atomic():
            _create_stacks(_create_people(passwords))
    elif not sign_ins.exists():
        raise Conflict("This portal has real users. Give the demo a --data-dir of its own.")
    _point_at_cloud(CLOUD_IN_SANDBOX if sandboxed else str(cloud_dir()))
    dependency_follow_port(DEMO)
    return dict(json.loads(sign_ins.read_bytes()))


@transaction.atomic
def aws_stacks_connect(moto: Moto) -> None:
    """Create them at first, and point them at this moto: each start has another port."""
    stacks = list(Stack.objects.filter(slug__in=AWS_STACKS)) or _create_aws_stacks()
    for stack in stacks:
        stack_set_archived(actor=DEMO, stack=stack, archived=False)
        for name, value in moto.client_env.items():
            secret = name == "AWS_SECRET_ACCESS_KEY"
            variable_set(
                actor=DEMO,
                stack=stack,
                name=name,
                value=value,
                kind=Variable.Kind.ENV,
                secret=secret,
            )


def aws_stacks_archive() -> None:
    """Without moto, their plans could only fail."""
    for stack in Stack.objects.filter(slug__in=AWS_STACKS):
        stack_set_archived(actor=DEMO, stack=stack, archived=True)


def dependency_declare(actor: Actor, message: str) -> None:
    """The web servers learn their network from another stack's outputs."""
    reader = Stack.objects.get(slug=READER)
    dependency_add(actor=actor, stack=reader, upstream=Stack.objects.get(slug=UPSTREAM))
    variable_set(actor=actor, stack=reader, name=_ADDRESS, value=_address())
    repo_write(reader.repository.name, f"{reader.path}/load_balancer.tf", message, _LOAD_BALANCER)


def dependency_follow_port(actor: Actor) -> None:
    """The address names the portal's port, which may differ from one start to the next."""
    reader = Stack.objects.get(slug=READER)
    variable = reader.variables.filter(name=_ADDRESS).first()
    if variable and variable.value != _address():
        variable_set(actor=actor, stack=reader, name=_ADDRESS, value=_address())


def _point_at_cloud(cloud: str) -> None:
    """At each start, since the sandbox may have been switched on or off."""
    for stack in Stack.objects.filter(slug__in=[slug for slug, *_ in STACKS]):
        variable = stack.variables.filter(name="cloud").first()
        if variable is None or variable.value != cloud:
            variable_set(actor=DEMO, stack=stack, name="cloud", value=cloud)


def _create_people(passwords: dict[str, str]) -> dict[str, Team]:
    users = {}
    for name, role in _ROLES.items():
        email = f"{name}@example.com"
        users[name] = user_create(actor=DEMO, username=name, email=email, password=passwords[name])
        global_grant_create(actor=DEMO, role=role, user=users[name])
    rosters = {"Platform": ("approver1", "admin"), "Storefront": ("requester", "approver2")}
    return {
        team: team_save(actor=DEMO, name=team, members=[users[name] for name in names])
        for team, names in rosters.items()
    }


def _create_stacks(teams: dict[str, Team]) -> None:
    environments = {
        "dev": environment_save(actor=DEMO, slug="dev", required_approvals=1),
        "prod": environment_save(actor=DEMO, slug="prod", is_production=True),
    }
    for name, cron in (("dev", "0 6 * * MON-FRI"), ("prod", "0 */6 * * *")):
        schedule_set(actor=DEMO, scope=environments[name], cron=cron, time_zone="UTC")
    repositories = {
        name: repository_save(actor=DEMO, name=name, url=str(repo_create(name)))
        for name in ("platform", "certificates")
    }
    for slug, repository, path, team, tag, description in STACKS:
        stack_create(
            actor=DEMO,
            slug=slug,
            environment=environments[slug.partition("-")[0]],
            repository=repositories[repository],
            path=path,
            owner_team=teams[team],
            tags=[tag],
            description=description,
            promoted_from=_PROMOTED_FROM.get(slug),
        )
    database = Stack.objects.get(slug="prod-database")
    token = secrets.token_hex(16)
    variable_set(actor=DEMO, stack=database, name="backup_token", value=token, secret=True)


def _create_aws_stacks() -> list[Stack]:
    repository = repository_save(actor=DEMO, name="aws", url=str(repo_create("aws")))
    return [
        stack_create(
            actor=DEMO,
            slug=f"{environment.slug}-aws",
            environment=environment,
            repository=repository,
            path=f"live/{environment.slug}",
            owner_team=Team.objects.filter(name="Platform").first(),
            tags=["aws"],
            description="VPC, security group, bucket and table, on moto",
        )
        for environment in Environment.objects.filter(slug__in=("dev", "prod"))
    ]


def _address() -> str:
    return f"{settings.STATE_URL}/state/{UPSTREAM}"
