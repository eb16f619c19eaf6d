"""What a risk finding says, and what it keeps to itself."""

import pytest

from iacportal.tf.policy.risk.providers import aws, azure, google, kubernetes, others
from iacportal.tf.policy.risk.removals import LOSSES
from tests.tf.risk_changes import (
    SSH,
    STRICT,
    allow,
    create,
    delete,
    findings,
    group,
    policy,
)

PROVIDERS = (aws, azure, google, kubernetes, others)


def test_a_data_store_asks_for_the_backup_and_the_way_back():
    (finding,) = findings(delete("google_sql_database_instance"))

    assert "backup" in finding.message
    assert "way back" in finding.message


@pytest.mark.parametrize(
    ("change", "attribute", "detail"),
    [
        (group(None, [SSH]), "ingress", "TCP 22"),
        (policy(allow("s3:*")), "policy", "s3:*"),
        (create("google_folder_iam_member", {"role": "roles/editor"}), "role", "editor"),
        (create("aws_instance", {"instance_type": "m5.large"}), "instance_type", "m5.large"),
        (create("aws_vpc", {"region": "us-east-1"}), "region", "us-east-1"),
    ],
)
def test_a_message_quotes_a_value_unless_it_is_marked_or_a_copy(change, attribute, detail):
    def message(**more):
        (finding,) = findings(change | {"change": change["change"] | more}, options=STRICT)
        return finding.message

    after = change["change"]["after"]
    with_original = after | {"original": after[attribute]}
    assert detail in message()
    assert detail not in message(after_sensitive={attribute: True})
    assert detail not in message(after_sensitive=True)
    assert detail not in message(after=with_original, after_sensitive={"original": True})


def test_every_kind_in_the_tables_has_its_advice():
    assert {kind for each in PROVIDERS for kind in each.TABLES.critical} == LOSSES.keys()
