"""The demo's people, environments and stacks."""

import json
import secrets

from django.db import transaction

from apps.accounts.models import Role, Team, User
from apps.accounts.services import global_grant_create, team_save, user_create
from apps.core.actor import Actor
from apps.core.errors import Conflict
from apps.demo.locations import CLOUD_IN_SANDBOX, cloud_dir, demo_dir
from apps.demo.repos import repo_create
from apps.pipelines.host import is_sandboxed
from apps.stacks.models import Stack
from apps.stacks.services.environments import environment_save
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create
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


def demo_install() -> dict[str, str]:
    """Create the demo at first start. Returns each account's first password."""
    sign_ins = demo_dir() / "sign-ins.json"
    if not User.objects.exists():
        passwords = {name: secrets.token_urlsafe(9) for name in _ROLES}
        write_private(sign_ins, json.dumps(passwords))
        with transaction.atomic():
            _create_stacks(_create_people(passwords))
    elif not sign_ins.exists():
        raise Conflict("This portal has real users. Give the demo a --data-dir of its own.")
    return dict(json.loads(sign_ins.read_bytes()))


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
    repositories = {
        name: repository_save(actor=DEMO, name=name, url=str(repo_create(name)))
        for name in ("platform", "certificates")
    }
    cloud = CLOUD_IN_SANDBOX if is_sandboxed() else str(cloud_dir())
    for slug, repository, path, team, tag, description in STACKS:
        stack = stack_create(
            actor=DEMO,
            slug=slug,
            environment=environments[slug.partition("-")[0]],
            repository=repositories[repository],
            path=path,
            owner_team=teams[team],
            tags=[tag],
            description=description,
        )
        variable_set(actor=DEMO, stack=stack, name="cloud", value=cloud)
    database = Stack.objects.get(slug="prod-database")
    token = secrets.token_hex(16)
    variable_set(actor=DEMO, stack=database, name="backup_token", value=token, secret=True)
