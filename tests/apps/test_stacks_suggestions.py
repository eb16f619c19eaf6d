import pytest

from apps.stacks.models import Scan
from apps.stacks.suggestions import suggestions_for


def suggested(repository, *paths, backend="", var_files=()):
    roots = [{"path": path, "backend": backend, "var_files": list(var_files)} for path in paths]
    return [
        (each.slug, each.environment and each.environment.slug, each.var_file)
        for each in suggestions_for(Scan(repository=repository, roots=roots))
    ]


def test_names_and_environments_come_from_the_path(cast, repository):
    expected = {
        "live/dev/network": ("network-dev", "dev"),
        "live/prod/network": ("network-prod", "prod"),
        "environments/Production/eu/My App": ("eu-my-app-prod", "prod"),
        "dns-prod": ("dns-prod", "prod"),
        "envs/dev": ("infra-dev", "dev"),
        "products/devices": ("products-devices", None),
        "non-prod/dns": ("non-prod-dns", None),
        ".": ("infra", None),
    }
    assert [each[:2] for each in suggested(repository, *expected)] == list(expected.values())


def test_a_name_that_is_taken_gets_a_number(stack):
    names = [each[0] for each in suggested(stack.repository, "web", "stacks/web", "new")]
    assert names == ["web-2", "web-3", "new-2"]


@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        ("", [("app-dev", "dev", "dev.tfvars"), ("app-prod", "prod", "prod.tfvars")]),
        ("s3", [("app", None, "")]),
    ],
)
def test_var_files_split_a_root_unless_the_stacks_would_share_state(
    cast, repository, backend, expected
):
    var_files = ["dev.tfvars", "prod.tfvars", "sample.tfvars"]
    assert suggested(repository, "app", backend=backend, var_files=var_files) == expected
