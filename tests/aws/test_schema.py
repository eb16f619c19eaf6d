"""Every AWS name in the rules' and the attachments' tables, against the real provider's schema."""

import pytest

from iacportal.tf.policy.risk.provenance import TOKEN_SOURCES
from iacportal.tf.policy.risk.providers.aws import OLDER_VERSIONS, TABLES
from iacportal.tf.review.attachments.aws import LINKS
from tests.support.schemas import attachment_rows, missing_names, rule_rows, schema_of


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    return schema_of("aws", tmp_path_factory.mktemp("schema"))


def test_only_the_names_marked_as_older_are_missing_from_the_provider(schema):
    rows = [*rule_rows(TABLES), ("aws_instance", [*TABLES.tags.split(), *TABLES.regions.split()])]
    missing = missing_names(rows, schema["resource_schemas"], whole_globs=True)

    assert missing == set(OLDER_VERSIONS.split())


def test_the_attachments_name_what_the_provider_has(schema):
    resources = schema["resource_schemas"]

    assert missing_names(attachment_rows(LINKS, resources), resources) == {
        # It shares its row with aws_route_table, which has these.
        "aws_default_route_table.route.carrier_gateway_id",
        "aws_default_route_table.route.local_gateway_id",
        # Its `tags` is a block that picks resources.
        "aws_devopsguru_resource_collection.tags.key",
        "aws_devopsguru_resource_collection.tags.value",
    }


def test_the_token_sources_are_data_sources(schema):
    named = {name for name in TOKEN_SOURCES if name.startswith("aws_")}

    assert "aws_eks_cluster_auth" in named
    assert named <= schema["data_source_schemas"].keys()
