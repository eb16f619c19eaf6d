"""The rules that judge one change, each with changes that it flags and changes that it leaves."""

import json
import random

import pytest

from iacportal.tf.policy.rules import RULES
from tests.tf import test_risk_data_loss, test_risk_lockouts
from tests.tf.plans import resource
from tests.tf.risk_changes import (
    MANAGED,
    OFFICE,
    SSH,
    STRICT,
    WORLD,
    allow,
    anyone_if,
    binding,
    coded,
    create,
    delete,
    document,
    findings,
    firewall,
    flip,
    github_trust,
    group,
    manifest,
    named,
    nsg_rule,
    on_new_bucket,
    policy,
    port,
    replace,
    role_binding,
    rules,
    service,
    update,
)

ALL_BLOCKED = {"block_public_acls": True, "block_public_policy": True}
ACL_RULE = {"cidr_block": WORLD, "protocol": "6", "from_port": 22, "to_port": 22}
EVERYTHING = {"verbs": ["*"], "resources": ["*"]}

FLAGGED = {
    "critical-delete": [
        delete("aws_db_instance"),
        replace("aws_dynamodb_table", {"hash_key": "a"}, {"hash_key": "b"}),
        delete("aws_fsx_lustre_file_system"),
        delete("azurerm_dns_cname_record"),
        delete("azapi_resource", {"type": "Microsoft.Storage/storageAccounts@2023-05-01"}),
        delete("google_kms_crypto_key"),
        delete("kubernetes_persistent_volume_claim_v1"),
        delete("kubernetes_manifest", manifest("Namespace")),
        delete("github_repository"),
        delete("hcloud_volume"),
    ],
    "other-delete": [
        delete("aws_route_table"),
        replace("terraform_data", {"input": 1}, {"input": 2}),
        delete("kubernetes_manifest", manifest("ConfigMap")),
        delete("aws_s3_bucket_versioning", {"versioning_configuration": [{"status": "Suspended"}]}),
    ],
    "open-ingress": [
        group(None, [SSH]),
        group(None, [port(0, WORLD, protocol="-1")]),
        group(None, [port(443, WORLD, protocol="all")]),
        group(None, [port(80, WORLD, last=443)]),
        group(None, [port(22, "0.0.0.0/1", "128.0.0.0/1")]),
        group([port(443, OFFICE)], [port(443, WORLD)]),
        group([SSH], [port(22, WORLD, ipv6_cidr_blocks=["::/0"])]),
        group([SSH], [port(22, WORLD, last=23)]),
        group([SSH], [SSH, port(22, WORLD, protocol="udp")]),
        group([port(22, "0.0.0.0/1")], [SSH]),
        create("aws_security_group_rule", port(5432, WORLD, type="ingress")),
        create("aws_vpc_security_group_ingress_rule", {"cidr_ipv6": "::/0", "ip_protocol": "-1"}),
        create("aws_network_acl_rule", ACL_RULE | {"rule_action": "allow", "egress": False}),
        flip("aws_eks_cluster", "vpc_config.public_access_cidrs", [OFFICE], [WORLD]),
        create("azurerm_network_security_rule", nsg_rule("Internet", "3389")),
        create("azurerm_network_security_rule", nsg_rule("Any", "8000-8100", protocol="*")),
        create("azurerm_network_security_group", {"security_rule": [nsg_rule("*", "*")]}),
        create(
            "azurerm_mssql_firewall_rule",
            {"start_ip_address": "0.0.0.0", "end_ip_address": "255.255.255.255"},
        ),
        firewall("22", source_ranges=[WORLD]),
        firewall(source_ranges=["::/0"]),
        firewall("22"),
        flip(
            "google_sql_database_instance",
            "settings.ip_configuration.authorized_networks.value",
            OFFICE,
            WORLD,
        ),
        service(5432),
    ],
    "made-public": [
        create("aws_rds_cluster_instance", {"publicly_accessible": True}),
        flip("aws_db_instance", "publicly_accessible", False, True),
        flip("aws_s3_bucket", "acl", "private", "public-read"),
        flip("aws_s3_bucket_acl", "acl", "public-read", "public-read-write"),
        create("azurerm_storage_container", {"container_access_type": "blob"}),
        flip("azurerm_mssql_server", "public_network_access_enabled", False, True),
        create("google_storage_bucket_access_control", {"entity": "allUsers"}),
        flip("github_repository", "visibility", "private", "public"),
    ],
    "iam-widened": [
        policy(allow("*")),
        policy([allow("s3:GetObject"), allow(["s3:*"])], before=allow("s3:GetObject")),
        policy(allow("ec2:Delete*")),
        policy(allow(NotAction="iam:*")),
        policy(allow("s3:*"), before=allow("s3:*", "arn:aws:s3:::one/*")),
        policy(allow("s3:*"), before=allow("s3:*", Condition={"Bool": {"aws:A": "true"}})),
        policy(allow("iam:*"), before=allow("*")),
        on_new_bucket(allow("s3:GetObject", Principal={"AWS": ["*"]})),
        on_new_bucket(allow("s3:GetObject", NotPrincipal={"AWS": "x"})),
        anyone_if("Bool", "aws:SecureTransport", "true"),
        anyone_if("StringNotEquals", "aws:PrincipalOrgID", "o-abc"),
        anyone_if("StringEqualsIfExists", "aws:SourceAccount", "111122223333"),
        anyone_if("IpAddress", "aws:SourceIp", [WORLD]),
        github_trust(aud="sts.amazonaws.com"),
        create("aws_iam_role", {"inline_policy": [document(allow("*"))]}),
        create("aws_iam_role_policy_attachment", {"policy_arn": f"{MANAGED}AdministratorAccess"}),
        create("aws_lambda_permission", {"principal": "*"}),
        create("azurerm_role_assignment", {"role_definition_name": "Owner"}),
        create("azurerm_role_definition", {"permissions": [{"actions": ["*"]}]}),
        create("google_project_iam_member", {"role": "roles/owner", "member": "user:a"}),
        update(
            "google_folder_iam_binding",
            binding("roles/owner", "a"),
            binding("roles/owner", "a", "b"),
        ),
        create(
            "google_storage_bucket_iam_policy",
            {"policy_data": json.dumps({"bindings": [binding("roles/viewer", "allUsers")]})},
            after_unknown={"bucket": True},
        ),
        role_binding("cluster-admin", "ci"),
        role_binding("view", "system:anonymous"),
        create("kubernetes_role_v1", {"rule": [{"verbs": ["*"], "resources": ["secrets"]}]}),
        create("kubernetes_manifest", manifest("ClusterRole", rules=[EVERYTHING])),
    ],
    "protection-off": [
        flip("aws_db_instance", "backup_retention_period", 7, 0),
        flip("aws_db_instance", "deletion_protection", True, None),
        flip("aws_db_instance", "skip_final_snapshot", False, True),
        flip("aws_rds_cluster", "storage_encrypted", True, False),
        flip("aws_eks_cluster", "enabled_cluster_log_types", ["api", "audit"], ["api"]),
        flip("aws_s3_bucket", "versioning.enabled", True, False),
        flip("aws_s3_bucket", "server_side_encryption_configuration", [{"rule": [{"a": 1}]}], []),
        flip("aws_s3_bucket_versioning", "versioning_configuration.status", "Enabled", "Suspended"),
        flip("aws_cloudtrail", "enable_logging", True, False),
        update(
            "aws_s3_bucket_public_access_block",
            ALL_BLOCKED,
            ALL_BLOCKED | {"block_public_policy": False},
        ),
        create("aws_s3_bucket_public_access_block", ALL_BLOCKED | {"block_public_acls": False}),
        delete("aws_s3_bucket_public_access_block", ALL_BLOCKED),
        delete("aws_s3_bucket_server_side_encryption_configuration"),
        delete("aws_cloudtrail", {"enable_logging": True}),
        delete("aws_flow_log"),
        flip("azurerm_key_vault", "purge_protection_enabled", True, False),
        delete("azurerm_management_lock"),
        flip("google_sql_database_instance", "settings.backup_configuration.enabled", True, False),
        flip("google_storage_bucket", "public_access_prevention", "enforced", "inherited"),
        flip(
            "kubernetes_persistent_volume",
            "spec.persistent_volume_reclaim_policy",
            "Retain",
            "Delete",
        ),
    ],
    "unencrypted": [
        create("aws_db_instance", {"storage_encrypted": None}),
        create("aws_ebs_volume", {"encrypted": False}),
        create("aws_instance", {"root_block_device": [{"encrypted": False}]}),
        create("azurerm_mssql_database", {"transparent_data_encryption_enabled": False}),
    ],
    "unknown-value": [
        create("aws_iam_policy", {}, after_unknown={"policy": True}),
        create(
            "aws_security_group",
            {"ingress": [port(22, None)]},
            after_unknown={"ingress": [{"cidr_blocks": [True]}]},
        ),
        create("aws_security_group_rule", port(None, WORLD), after_unknown={"from_port": True}),
        update(
            "aws_db_instance",
            {"deletion_protection": True},
            {},
            after_unknown={"deletion_protection": True},
        ),
    ],
}

QUIET = [
    resource({}, None, actions=["forget"], address="aws_db_instance.a"),
    resource({}, {}, actions=["create", "forget"], address="aws_s3_bucket.a"),
    group(None, [port(80, WORLD), port(443, WORLD, ipv6_cidr_blocks=["::/0"])]),
    group(None, [port(22, OFFICE, "10.0.0.0/8", ipv6_cidr_blocks=["fc00::/7"])]),
    group([SSH], [SSH, port(443, WORLD), port(5432, OFFICE)]),
    group([port(0, WORLD, protocol="-1")], [SSH]),
    group([SSH], [port(22, OFFICE)]),
    create("aws_security_group", {"egress": [SSH]}, after_unknown={"ingress": True}),
    create("aws_security_group_rule", port(0, WORLD, protocol="-1", type="egress")),
    create("aws_network_acl_rule", ACL_RULE | {"rule_action": "deny"}),
    create("aws_network_acl_rule", ACL_RULE | {"from_port": 1024, "to_port": 65535}),
    create("aws_route", {"destination_cidr_block": WORLD}),
    create("azurerm_network_security_rule", nsg_rule("*", "22", access="Deny")),
    create("azurerm_network_security_rule", nsg_rule("*", "*", direction="Outbound")),
    create("azurerm_network_security_rule", nsg_rule("VirtualNetwork", "22")),
    create("azurerm_network_security_rule", nsg_rule("*", "443", protocol="*")),
    firewall("22", source_tags=["bastion"]),
    firewall("22", direction="EGRESS"),
    create("google_compute_firewall", {"deny": [{"protocol": "all"}], "source_ranges": [WORLD]}),
    service(443),
    service(5432, type="ClusterIP"),
    service(5432, load_balancer_source_ranges=[OFFICE]),
    service(5432, {"service.beta.kubernetes.io/aws-load-balancer-internal": "true"}),
    flip("aws_db_instance", "publicly_accessible", True, False),
    flip("aws_s3_bucket_acl", "acl", "public-read-write", "public-read"),
    create("azurerm_storage_account", {"public_network_access_enabled": True}),
    policy(allow(["ec2:Describe*", "s3:Get*", "kms:GenerateDataKey*"])),
    policy({**allow("*", Principal="*"), "Effect": "Deny"}),
    policy([allow("s3:*"), allow("sqs:SendMessage")], before=allow("s3:*")),
    policy(allow("s3:*", "arn:aws:s3:::one/*"), before=allow("*")),
    policy(allow(NotAction=["iam:*", "s3:*"]), before=allow(NotAction="iam:*")),
    policy(allow("kms:*", Principal={"AWS": "arn:aws:iam::111122223333:root"}), kind="aws_kms_key"),
    anyone_if("ArnEquals", "aws:SourceArn", "arn:aws:sns:eu-west-1:111122223333:orders"),
    anyone_if("StringEquals", "aws:PrincipalOrgID", "o-abc"),
    github_trust(sub="repo:shop/app:*"),
    create("aws_iam_role_policy_attachment", {"policy_arn": f"{MANAGED}ReadOnlyAccess"}),
    create(
        "azurerm_role_assignment",
        {"role_definition_name": "Reader"},
        after_unknown={"role_definition_id": True},
    ),
    create("azurerm_role_definition", {"permissions": [{"actions": ["*/read"]}]}),
    update(
        "google_folder_iam_binding", binding("roles/owner", "a", "b"), binding("roles/owner", "a")
    ),
    role_binding("view", "ci"),
    flip("kubernetes_role", "rule", [EVERYTHING], [{"verbs": ["*"], "resources": ["pods"]}]),
    flip("aws_db_instance", "backup_retention_period", 3, 7),
    flip("aws_db_instance", "storage_encrypted", None, False),
    flip("aws_s3_bucket", "versioning.enabled", False, True),
    create("aws_s3_bucket_public_access_block", ALL_BLOCKED),
    update(
        "aws_sqs_queue",
        {"sqs_managed_sse_enabled": True, "kms_master_key_id": ""},
        {"sqs_managed_sse_enabled": False, "kms_master_key_id": "alias/orders"},
    ),
    create("aws_db_instance", {"storage_encrypted": True, "deletion_protection": False}),
    create("aws_db_instance", {"replicate_source_db": "primary"}),
    create("aws_instance", {}, after_unknown={"root_block_device": True, "tags_all": True}),
    create("aws_s3_bucket", {}, after_unknown={"acl": True, "policy": True, "grant": True}),
]


@pytest.mark.parametrize(
    ("rule", "change"), [(rule, each) for rule in FLAGGED for each in FLAGGED[rule]], ids=named
)
def test_a_risky_change_gets_its_finding_and_no_other(rule, change):
    found = [(each.rule, each.level, each.address) for each in findings(change)]

    assert found == [(rule, RULES[rule].default, change["address"])]


@pytest.mark.parametrize("change", QUIET, ids=named)
def test_a_harmless_change_is_quiet(change):
    assert findings(change) == []


def test_what_was_already_so_is_not_flagged_again():
    flagged = (each for rule in FLAGGED for each in FLAGGED[rule] if rule != "unknown-value")
    for change in flagged:
        if after := change["change"]["after"]:
            assert rules(update(change["type"], after, {**after, "note": "new"})) == []
            assert len(rules(replace(change["type"], after, after))) == 1


def test_a_protection_that_goes_with_its_bucket_is_only_a_notice():
    block = delete("aws_s3_bucket_public_access_block", ALL_BLOCKED | {"bucket": "files"})

    assert rules(delete("aws_s3_bucket", {"id": "files"}), block) == [
        "critical-delete",
        "other-delete",
    ]


def test_values_of_any_shape_are_judged_without_an_error():
    chance = random.Random(3)
    oddities = [
        None,
        True,
        False,
        -1,
        10**30,
        1.5,
        "",
        "*",
        "{",
        WORLD,
        "9-1",
        [],
        {},
        [None],
        [[1]],
    ]
    oddities += [{"references": 1}, '{"Statement": [1, {"Principal": {"*": {}}, "Condition": 1}]}']

    def spoiled(value):
        if chance.random() < 0.15:
            return chance.choice(oddities)
        if isinstance(value, dict):
            return {key: spoiled(item) for key, item in value.items()}
        return [*map(spoiled, value)] if isinstance(value, list | tuple) else value

    cases = [each for changes in FLAGGED.values() for each in changes] + QUIET
    cases += test_risk_lockouts.FLAGGED + [flip(*each) for each in test_risk_data_loss.SHRINKING]
    for case in cases * 8:
        values = case["change"]["after"] or case["change"]["before"] or {}
        changes = []
        for index, actions in enumerate([["create"], ["delete"], ["update"], ["delete", "create"]]):
            mask = chance.choice(["after_unknown", "after_sensitive", "before_sensitive"])
            sides = (spoiled(values), spoiled(values))
            change = update(case["type"], *sides, actions=actions, **{mask: spoiled(values)})
            changes.append(change | {"index": index})
        configuration = coded(case, **values)
        configuration["root_module"] = spoiled(configuration["root_module"])
        found = rules(*changes, options=STRICT, configuration=configuration)
        assert found
        assert set(found) <= RULES.keys()
