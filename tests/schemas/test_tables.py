"""The Azure, Google and Kubernetes tables, against the real providers' schemas.

Names of google-beta, azuread, azapi and kubectl are not checked.
"""

from functools import cache

import pytest

from iacportal.tf.policy.risk.provenance import TOKEN_SOURCES
from iacportal.tf.policy.risk.providers import azure, google, kubernetes
from iacportal.tf.review.attachments.accounts import LINKS
from tests.support.schemas import attachment_rows, has_path, missing_names, rule_rows, schema_of

TABLES = {
    "azurerm": azure.TABLES,
    "google": google.TABLES,
    "kubernetes": kubernetes.TABLES,
    "helm": kubernetes.TABLES,
}


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    return cache(lambda provider: schema_of(provider, tmp_path_factory.mktemp(provider)))


def own_types(types, provider):
    """A manifest's kind, which follows a slash, is not in the schema."""
    own = (name for name in types.split() if name.startswith(f"{provider}_"))
    return " ".join(name.partition("/")[0] for name in own)


@pytest.mark.parametrize(
    ("provider", "absent"),
    [
        ("azurerm", azure.OLDER_VERSIONS),
        ("google", f"{google.OLDER_VERSIONS} {google.NEWER_VERSIONS} {google.BETA_ONLY}"),
        ("kubernetes", ""),
        ("helm", ""),
    ],
    ids=TABLES,
)
def test_only_the_names_marked_as_older_newer_or_beta_are_missing(schema, provider, absent):
    resources = schema(provider)["resource_schemas"]
    rows = [(own_types(types, provider), paths) for types, paths in rule_rows(TABLES[provider])]
    if provider == "kubernetes":
        rows += [
            (f"{name}_v1", paths)
            for types, paths in rows
            for name in types.split()
            if f"{name}_v1" in resources
        ]

    assert any(types for types, _ in rows)
    assert missing_names(rows, resources) == set(absent.split())


@pytest.mark.parametrize("provider", ["azurerm", "google", "kubernetes"])
def test_tags_and_regions_are_where_the_tables_look(schema, provider):
    resources, tables = schema(provider)["resource_schemas"].values(), TABLES[provider]
    paths = f"{tables.tags} {tables.regions}".split()

    assert [path for path in paths if not any(has_path(each, path) for each in resources)] == []


@pytest.mark.parametrize(
    ("provider", "older"),
    [("azurerm", {"azurerm_virtual_network.subnet.address_prefix"}), ("google", set())],
)
def test_the_attachments_name_what_the_provider_has(schema, provider, older):
    resources = schema(provider)["resource_schemas"]
    links = [link for link in LINKS if link.parents.startswith(f"{provider}_")]

    assert links
    assert missing_names(attachment_rows(links, resources), resources) == older


@pytest.mark.parametrize("provider", ["azurerm", "google"])
def test_the_token_sources_are_data_sources(schema, provider):
    named = set(own_types(" ".join(TOKEN_SOURCES), provider).split())

    assert named
    assert named <= schema(provider)["data_source_schemas"].keys()


def test_a_wrong_type_attribute_or_inner_block_is_found(schema):
    policy = "google_compute_network_firewall_policy_with_rules"
    rows = [
        ("google_storage_buckets", []),
        ("google_storage_bucket google_pubsub_topic", ["force_destroy"]),
        ("google_compute_network_*_with_rules", ["rule.match.layer4_configs"]),
    ]

    assert missing_names(rows, schema("google")["resource_schemas"]) == {
        "google_storage_buckets",
        "google_pubsub_topic.force_destroy",
        f"{policy}.rule.match.layer4_configs",
    }
