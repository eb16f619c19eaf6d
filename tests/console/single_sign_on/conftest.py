import pytest

from apps.accounts.models import Role
from apps.accounts.services import global_grant_create, team_save
from apps.core.actor import SERVER_SHELL as SHELL
from apps.signon.groups import mapping_create
from tests.support.sign_on import running_provider

OPS = {"groups": ["ops"]}


@pytest.fixture(scope="module")
def running():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def provider(running, settings):
    settings.OIDC_ISSUER = running.url
    settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = "portal", "made-up secret"
    running.edits.clear()
    return running


@pytest.fixture
def team(cast):
    team = team_save(actor=SHELL, name="Platform", members=[])
    global_grant_create(actor=SHELL, role=Role.APPROVER, team=team)
    mapping_create(actor=SHELL, group="ops", team=team)
    return team


def verified(user):
    return {"email": user.email.upper(), "email_verified": True}
