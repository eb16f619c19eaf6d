import pytest
from click.testing import CliRunner

from apps.inventory.services import inventory_replace
from iacportal.ansible import main
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.scrubber import Scrubber
from tests.support.fleets import api_as, make_stacks
from tests.support.states import output, state_file

SECRET = "made-up-secret-93f1"


def publish(stack, hosts, name="ansible_hosts", **options):
    state = parse_state(state_file(outputs={name: output(hosts, **options)}))
    inventory_replace(stack=stack, state=state, scrubber=Scrubber([SECRET]))


def ask(user, query="stack=web"):
    return api_as(user)("GET", f"/ansible/inventory?{query}")


def test_hosts_are_grouped_by_stack_environment_and_role(cast, stack, repository):
    (other,) = make_stacks(cast.dev, repository, "data-base")
    host = {"address": "fd00::5", "port": "2222", "user": "deploy", "roles": ["web-app", "web_app"]}
    publish(stack, {"web1": {**host, "vars": {"tags": ["a"], "size": 1.5}}}, "machines")
    publish(other, {"db1": {"address": None, "roles": None}}, "machines")

    inventory = ask(cast.viewer, "stack=web&stack=data-base&stack=web&output=machines").json()
    assert inventory.pop("_meta")["hostvars"]["web1"] == {
        "ansible_host": "fd00::5",
        "ansible_port": 2222,
        "ansible_user": "deploy",
        "iacportal_stack": "web",
        "iacportal_environment": "prod",
        "iacportal_roles": ["web-app", "web_app"],
        "iacportal_vars": {"tags": [{"__ansible_unsafe": "a"}], "size": 1.5},
    }
    assert inventory == {
        **{group: {"hosts": ["web1"]} for group in ("stack_web", "env_prod", "web_app")},
        **{group: {"hosts": ["db1"]} for group in ("stack_data_base", "env_dev")},
    }


def test_an_output_that_does_not_fit_is_refused_with_the_cause(cast, stack):
    api = api_as(cast.viewer)
    for hosts, cause in [
        (["10.0.0.5"], "must be a map of hosts"),
        ({"a": "10.0.0.5"}, "Expected `object`"),
        ({"a": {"ip": "10.0.0.5"}}, "unknown field `ip`"),
        ({"a": {"ansible_connection": "local"}}, "unknown field `ansible_connection`"),
        ({"a": {"port": 0}}, "port"),
        ({"{{ 7 }}": {}}, "A name takes"),
        ({"localhost": {}}, "meaning of its own"),
        ({"a": {"address": "-oOption=x"}}, "IP address or a DNS name"),
        ({"a": {"address": "fd00::5%{{ 7 }}"}}, "IP address or a DNS name"),
        ({"a": {"user": "deploy\n"}}, "Its user"),
        ({"a": {"roles": ["_meta"]}}, "A role is"),
        ({"a": {"roles": ["env-prod"]}}, "reserved"),
        ({"a": {"vars": {"ansible_ssh_common_args": "-v"}}}, "cannot set ansible_*"),
        ({"a": {"vars": {"x": [{"__ansible_vault": "y"}]}}}, "for code"),
        ({"a": {"vars": {"{{ 7 }}": 1}}}, "for code"),
        ({"a": {"vars": {"url": f"db://{SECRET}"}}}, "holds a secret"),
        ({f"h{n}": {} for n in range(10_001)}, "more than 10,000"),
    ]:
        publish(stack, hosts)
        reply = api("GET", "/ansible/inventory?stack=web")
        assert (reply.status_code, reply.json()["code"]) == (409, "bad_output")
        assert cause in reply.json()["detail"]
        assert SECRET not in reply.text


def test_a_missing_sensitive_or_hidden_output_gives_no_hosts(cast, stack):
    assert ask(cast.viewer).json()["code"] == "no_output"
    publish(stack, {"web1": {}}, sensitive=True)
    assert "is sensitive" in ask(cast.viewer).json()["detail"]
    assert ask(cast.outsider).status_code == 404
    assert ask(cast.admin, "stack=web&output=%00").status_code == 422


def test_one_stack_cannot_take_over_a_host_of_another(cast, stack, repository):
    for each in (stack, *make_stacks(cast.dev, repository, "other")):
        publish(each, {"web1": {}})
    detail = ask(cast.viewer, "stack=web&stack=other").json()["detail"]
    assert "Both web and other have a host named web1" in detail


@pytest.mark.parametrize(
    ("name", "value"),
    [("URL", "portal"), ("TOKEN", ""), ("TOKEN", "made\nup"), ("STACKS", " , ")],
)
def test_the_script_names_the_variable_that_is_wrong(name, value):
    settings = {"URL": "https://portal.invalid", "TOKEN": "t", "STACKS": "web", name: value}
    env = {f"IACPORTAL_{key}": text for key, text in settings.items()}
    result = CliRunner().invoke(main, ["--list"], env=env)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(f"Error: Set IACPORTAL_{name} to ")
