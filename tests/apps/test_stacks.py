import pytest
from django.db import connection

from apps.accounts.models import Role
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Forbidden, Invalid, NotFound
from apps.credentials.services import module_credential_set
from apps.stacks.effective import variables_for
from apps.stacks.models import Stack
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.environments import environment_save
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create, stack_update
from apps.stacks.services.variable_pastes import variables_paste
from apps.stacks.services.variables import (
    variable_edit,
    variable_set,
)

SECRET = "made-up-secret-5f1c"


def sibling(stack, slug):
    return stack_create(
        actor=SERVER_SHELL, slug=slug, environment=stack.environment, repository=stack.repository
    )


def save_variable(stack, **values):
    defaults = {"value": "", "kind": "env", "secret": True, "hcl": False, "phase": "both"}
    return variable_edit(actor=SERVER_SHELL, owner=stack, **(defaults | values))


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("branch", "--upload-pack=x", "looks like a git option"),
        ("path", "live/../../etc", "leaves the checkout"),
        ("var_files", ["../outside.tfvars"], "leaves the checkout"),
        ("backend_files", ["/etc/backend.hcl"], "leaves the checkout"),
        ("watch_paths", [".."], "leaves the checkout"),
        ("engine_version", "latest", "in full"),
        ("workspace", "-x", "Use letters"),
        ("tags", ["x" * 41], "at most 40"),
    ],
)
def test_a_bad_setting_names_its_field_and_changes_nothing(stack, field, value, cause):
    before = Stack.objects.values().get(), Event.objects.count()
    with pytest.raises(Invalid, match=cause) as refusal:
        stack_update(actor=SERVER_SHELL, stack=stack, description="changed", **{field: value})
    assert refusal.value.field == field
    assert (Stack.objects.values().get(), Event.objects.count()) == before


def test_an_environment_needs_at_least_one_approval(db):
    with pytest.raises(Invalid, match="greater than or equal to 1"):
        environment_save(actor=SERVER_SHELL, slug="lab", required_approvals=0)


def test_an_environments_admin_has_no_say_in_another(cast, stack):
    scoped_grant_create(actor=SERVER_SHELL, role=Role.ADMIN, scope=cast.dev, user=cast.outsider)
    values = {"actor": cast.outsider.actor, "repository": stack.repository}
    assert stack_create(slug="mine", environment=cast.dev, **values).environment == cast.dev
    with pytest.raises(Forbidden):
        stack_create(slug="theirs", environment=cast.prod, **values)
    with pytest.raises(NotFound):
        stack_update(stack=stack, **values)


def test_a_dependency_cannot_close_a_cycle(stack):
    database, network = sibling(stack, "database"), sibling(stack, "network")
    dependency_add(actor=SERVER_SHELL, stack=stack, upstream=database)
    dependency_add(actor=SERVER_SHELL, stack=database, upstream=network)
    for upstream in (stack, network):
        with pytest.raises(Invalid, match=r"cycle: .*network"):
            dependency_add(actor=SERVER_SHELL, stack=network, upstream=upstream)
    assert not network.upstreams.exists()
    assert Event.objects.filter(action="dependency.added").count() == 2


def test_secrets_are_encrypted_in_the_database_and_absent_from_the_audit_log(stack):
    variable_set(actor=SERVER_SHELL, stack=stack, name="password", value=SECRET, secret=True)
    module_credential_set(actor=SERVER_SHELL, stack=stack, host="git.example.com", token=SECRET)
    repository_save(actor=SERVER_SHELL, name="private", url="https://example.com/a", token=SECRET)
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            assert SECRET not in str(cursor.fetchall()), table
    assert stack.variables.get().value == stack.module_credentials.get().token == SECRET


def test_a_repositorys_token_does_not_follow_it_to_another_host(db):
    values = {"actor": SERVER_SHELL, "name": "infra"}
    row = repository_save(url="https://git.example.com/a", token=SECRET, **values)
    assert repository_save(url="https://git.example.com/b", repository=row, **values).token
    assert not repository_save(url="https://other.example.com/b", repository=row, **values).token


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"name": "2fast"}, "does not start with a digit"),
        ({"name": "TF_CLI_ARGS", "kind": "env"}, "The portal controls TF_CLI_ARGS"),
        ({"name": "size", "phase": "plan"}, "frozen into the plan"),
        ({"name": "zones", "hcl": True, "value": '["a"'}, "not valid HCL"),
        ({"name": "BIG", "kind": "env", "value": "x" * 120_001}, "longer than 120,000 bytes"),
    ],
)
def test_a_bad_variable_is_refused_with_the_cause(stack, values, cause):
    with pytest.raises(Invalid, match=cause):
        variable_set(actor=SERVER_SHELL, stack=stack, **{"value": "1", **values})
    assert not stack.variables.exists()


def test_a_variable_for_one_phase_beats_one_for_both(stack):
    save_variable(stack, name="ROLE", value="writer", phase="apply")
    save_variable(stack, name="ROLE", value="reader")
    assert [each.value for each in variables_for(stack.variables.all(), "plan")] == ["reader"]
    assert [each.value for each in variables_for(stack.variables.all(), "apply")] == ["writer"]


def test_a_secret_survives_a_rename_but_cannot_be_unmarked(stack):
    variable = save_variable(stack, name="OLD", value=SECRET)
    variable = save_variable(stack, name="NEW", variable=variable)
    with pytest.raises(Invalid, match="Give a new value"):
        save_variable(stack, name="NEW", variable=variable, secret=False)
    assert list(stack.variables.values_list("name", "value", "secret")) == [("NEW", SECRET, True)]


def test_saving_one_variable_never_replaces_another(stack):
    save_variable(stack, name="key", kind="terraform", value=SECRET)
    with pytest.raises(Invalid, match="key is already set"):
        save_variable(stack, name="TF_VAR_key", value="other")
    assert stack.variables.get().value == SECRET


def test_a_paste_is_all_or_nothing(stack):
    with pytest.raises(Invalid, match="PATH: The portal controls"):
        variables_paste(actor=SERVER_SHELL, owner=stack, text="A=1\nPATH=/bin\n", syntax="env")
    assert not stack.variables.exists()


def test_a_paste_keeps_a_secret_secret(stack):
    save_variable(stack, name="PIN", value="old")
    variables_paste(actor=SERVER_SHELL, owner=stack, text="PIN=new\nZONE=a", syntax="env")
    assert dict(stack.variables.values_list("name", "secret")) == {"PIN": True, "ZONE": False}
