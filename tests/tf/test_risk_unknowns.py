"""How the risk rules judge values that are known only at apply."""

import pytest

from tests.tf.plans import resource
from tests.tf.risk_changes import coded, create, rules


@pytest.mark.parametrize(
    ("kind", "attribute", "left_out"),
    [
        ("aws_security_group", "ingress", []),
        ("aws_s3_bucket", "policy", []),
        ("aws_efs_file_system", "encrypted", ["unencrypted"]),
    ],
)
def test_an_unknown_value_is_only_noticed_where_the_code_sets_it(kind, attribute, left_out):
    change = create(kind, {}, after_unknown={attribute: True})
    set_in_code = coded(change, **{attribute: {"references": ["module.other.result"]}})

    assert rules(change, configuration=set_in_code) == ["unknown-value"]
    assert rules(change, configuration=coded(change)) == left_out


def test_attaching_a_policy_that_the_stack_makes_is_quiet():
    change = create("aws_iam_role_policy_attachment", {}, after_unknown={"policy_arn": True})
    configuration = coded(change, policy_arn={"references": ["aws_iam_policy.own.arn"]})

    assert rules(change, configuration=configuration) == []


def test_a_policy_that_is_rendered_at_apply_is_judged_by_its_statements():
    source = "data.aws_iam_policy_document.a"
    statement = {"actions": ["s3:GetObject"], "principals": [{"identifiers": ["*"]}]}
    read = resource(None, {"statement": [statement]}, actions=["read"], address=source)
    change = create("aws_s3_bucket_policy", {}, after_unknown={"policy": True, "bucket": True})
    policy, bucket = [f"{source}.json", source], ["aws_s3_bucket.a.id"]
    configuration = coded(change, policy={"references": policy}, bucket={"references": bucket})

    found = rules(read | {"mode": "data"}, change, configuration=configuration)
    assert found == ["iam-widened", "unknown-value"]
