import pytest

from iacportal.tf.masking.secret_guess import name_looks_secret, value_looks_secret


def guess(line):
    name, _, value = line.partition("=")
    return name_looks_secret(name, value) or value_looks_secret(name, value)


@pytest.mark.parametrize(
    "name",
    """SMTP_PASS ORACLE_PWD PGPASSWORD SSH_PASSPHRASE SIGNING_KEY SECRET_KEY_BASE stripeKey
    STORAGE_CONNECTION_STRING PG_CONN_STR AWS_ACCESS_KEY_ID VAULT_SECRET_ID db_password_v2
    DOCKER_PULL_TOKEN GITHUB_PAT SENTRY_DSN SLACK_WEBHOOK_URL GOOGLE_CREDENTIALS APIKey""".split(),  # noqa: SIM905
)
def test_a_name_suggests_a_secret(name):
    assert guess(f"{name}=123456")
    assert not guess(f"{name}=")


@pytest.mark.parametrize(
    "value",
    [
        "mysql://shop:madeup@db.example.test/shop",
        "redis://:madeup@cache.example.test:6379",
        "https://madeup@errors.example.test/4",
        "shop:madeup@tcp(db.example.test)/shop",
        "jdbc:postgresql://db.example.test/shop?user=shop&password=madeup",
        "https://files.example.test/a?sv=2024&sig=madeup",
        "Server=db;User Id=shop;Pwd=madeup",
        "Endpoint=sb://bus.example.test/;SharedAccessKey=madeup",
        '{ login = "shop", password = "madeup" }',
        '[{"clientSecret":"madeup"}]',
        '[{ name = "SMTP_PASS", value = "madeup" }]',
        "smtp:\n  password: madeup\n",
        "-----BEGIN EC PRIVATE KEY-----\nmadeup",
        "Bearer madeupmadeup",
        "eyJhbGciOiJub25lIn0.eyJtYWRlIjoidXAifQ.",
        "ghp_" + "madeup" * 6,
        "9f86d081884c7d659a2feaa0c55ad015",
        "q7Xk2LmP9vRt4ZsW8nYb",
    ],
)
def test_a_values_shape_suggests_a_secret(value):
    assert guess(f"setting={value}")


@pytest.mark.parametrize(
    "line",
    [
        "token_name=deploy",
        "MAX_TOKENS=2048",
        "password_length=24",
        "create_secret=true",
        "key_name=bastion",
        "partition_key=customer",
        "kms_key_id=alias/shop",
        "bypass_cache=sometimes",
        "author=Ann",
        "region=ap-southeast-2",
        "size=Standard_D2s_v3",
        "bucket=shop-prod-assets-2026-eu",
        "image=ami-0c55b159cbfafe1f0",
        "tenant=3f2504e0-4f89-41d3-9a0c-0305e82c3301",
        "git_sha=9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        "source=ssh://git@git.example.test/shop.git",
        "owner=ann@example.test",
        "source=arn:aws:secretsmanager:eu-west-1:111122223333:secret:shop",
        'tags=[{ key = "team", value = "shop" }, { name = "token-service" }]',
        'db={ secret_name = "shop", password = null }',
    ],
)
def test_an_everyday_value_is_not_taken_for_a_secret(line):
    assert not guess(line)
