"""Every AWS name in the rules' tables, against the real provider's schema."""

import fnmatch
import json

import pytest

from iacportal.tf.policy.risk.provenance import TOKEN_SOURCES
from iacportal.tf.policy.risk.providers.aws import OLDER_VERSIONS, TABLES
from tests.tools.jobs import Host, requiring, succeeds


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    job = Host(tmp_path_factory.mktemp("schema")).initialised(requiring("hashicorp/aws"))
    printed = json.loads(succeeds(job.run(["providers", "schema", "-json"])))
    (provider,) = printed["provider_schemas"].values()
    return provider


def rows():
    """The types of each row of the tables, with the paths that it reads."""
    yield from ((types, []) for types in TABLES.critical.values())
    yield from ((types, guard.target.split()) for types, guard in TABLES.guards.items())
    yield from ((types, paths.split()) for types, paths in TABLES.sizes.items())
    for table in TABLES.checks:
        for types, checks in table.items():
            yield types, [path for check in checks for path in check.paths()]
    yield "aws_instance", [*TABLES.tags.split(), *TABLES.regions.split()]


def members(node):
    """What a block holds, or an attribute whose type is an object or a collection of objects."""
    match node:
        case {"block": block}:
            return block.get("attributes", {}) | block.get("block_types", {})
        case {"nested_type": nested}:
            return nested["attributes"]
        case {"type": ["list" | "set", inner]}:
            return members({"type": inner})
        case {"type": ["object", fields]}:
            return {name: {"type": kind} for name, kind in fields.items()}
    return {}


def has_path(node, path):
    for step in path.split("."):
        node = members(node).get(step)
    return node is not None


def test_only_the_names_marked_as_older_are_missing_from_the_provider(schema):
    resources, missing = schema["resource_schemas"], set()
    for types, paths in rows():
        for pattern in types.split():
            names = fnmatch.filter(resources, pattern)
            missing |= set() if names else {pattern}
            missing |= {
                f"{name}.{path}"
                for name in names
                for path in paths
                if not has_path(resources[name], path)
            }

    assert missing == set(OLDER_VERSIONS.split())


def test_the_token_sources_are_data_sources(schema):
    named = {name for name in TOKEN_SOURCES if name.startswith("aws_")}

    assert "aws_eks_cluster_auth" in named
    assert named <= schema["data_source_schemas"].keys()
