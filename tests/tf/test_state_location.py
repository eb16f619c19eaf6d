import pytest

from iacportal.tf.language.backends import InitialisedBackend
from iacportal.tf.language.state_location import state_location

S3 = {"bucket": "team", "key": "shop.tfstate"}


def at(kind, config, workspace="default", **env):
    return state_location(InitialisedBackend(kind, config), env, workspace)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (at("s3", S3, "blue"), at("s3", S3 | {"key": "env:/blue/shop.tfstate"})),
        (at("s3", S3), at("s3", S3 | {"workspace_key_prefix": "w", "region": "eu-west-1"})),
        (at("s3", S3), at("s3", S3 | {"endpoints": {"s3": "https://s3.eu-west-1.amazonaws.com"}})),
        (
            at("s3", S3 | {"endpoint": "store:9000"}),
            at("s3", S3, AWS_ENDPOINT_URL="http://store:9000/"),
        ),
        (at("gcs", {"bucket": "b", "prefix": "a/"}), at("gcs", {"bucket": "b", "prefix": "a"})),
        (at("azurerm", {"key": "k"}, "blue"), at("azurerm", {"key": "kenv:blue"})),
        (
            at("pg", {"conn_str": "postgres://ann:one@DB:5432/state?sslmode=require"}),
            at("pg", {}, PG_CONN_STR="host=db dbname=state user=bob password=two"),
        ),
        (
            at("pg", {"conn_str": "postgres://db:6432/state"}),
            at("pg", {"conn_str": "host=db port=6432 dbname=state"}),
        ),
        (
            at("http", {"address": "https://ann:one@git.example/s/?token=one"}),
            at("http", {}, TF_HTTP_ADDRESS="https://git.example/s/?token=two"),
        ),
    ],
)
def test_two_spellings_of_one_state(one, other):
    assert one == other
    assert one.server


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (at("s3", S3), at("s3", S3, "blue")),
        (at("s3", S3, "blue"), at("s3", S3 | {"workspace_key_prefix": "w"}, "blue")),
        (at("s3", S3), at("s3", S3, AWS_ENDPOINT_URL_S3="http://store:9000")),
        (at("pg", {"conn_str": "host=db"}), at("pg", {"conn_str": "host=db", "schema_name": "s"})),
        (at("http", {"address": "https://a/s?n=1"}), at("http", {"address": "https://a/s?n=2"})),
        (
            at("remote", {"workspaces": {"name": "a"}}),
            at("remote", {"workspaces": [{"name": "b"}]}),
        ),
    ],
)
def test_two_states(one, other):
    assert one != other


def test_a_cluster_that_a_kubeconfig_chooses_is_not_known():
    assert at("kubernetes", {"secret_suffix": "state", "config_path": "config"}).server == ""
