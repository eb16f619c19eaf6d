"""The rules that judge one change, each with changes that it flags and changes that it leaves."""

import json
import random

import pytest

from iacportal.tf.risk import risk_findings
from iacportal.tf.risk.providers import aws, azure, google, kubernetes, others
from iacportal.tf.risk.removals import LOSSES
from iacportal.tf.rules import RULES, RuleOptions
from tests.tf.plans import plan_of, resource

WORLD, OFFICE = "0.0.0.0/0", "203.0.113.0/24"
PROVIDERS = (aws, azure, google, kubernetes, others)
STRICT = RuleOptions(
    required_tags=("Owner",),
    allowed_regions=("eu-west-1", "West Europe", "europe-*"),
    allowed_instance_sizes=("t3.*", "e2-small"),
    require_deletion_protection=True,
)


def create(kind, after, **change):
    return resource(None, after, actions=["create"], address=f"{kind}.a", **change)


def update(kind, before, after, **change):
    return resource(before, after, address=f"{kind}.a", **change)


def replace(kind, before, after, **change):
    return update(kind, before, after, actions=["delete", "create"], **change)


def delete(kind, before=None):
    return resource(before or {}, None, actions=["delete"], address=f"{kind}.a")


def flip(kind, path, old, new):
    def nested(value):
        *blocks, name = path.split(".")
        side = {name: value}
        for block in reversed(blocks):
            side = {block: [side]}
        return side

    return update(kind, nested(old), nested(new))


def findings(*changes, options=None, **fields):
    return list(risk_findings(plan_of(*changes, **fields), options=options or RuleOptions()))


def rules(*changes, **fields):
    return [finding.rule for finding in findings(*changes, **fields)]


def coded(change, **expressions):
    """The configuration of a plan with one change."""
    block = {"address": change["address"], "mode": "managed", "expressions": expressions}
    return {"root_module": {"resources": [block]}}


def port(first, *sources, last=None, protocol="tcp", **more):
    ports = {"from_port": first, "to_port": last or first, "protocol": protocol}
    return {**ports, "cidr_blocks": sources, **more}


def group(before, after):
    if before is None:
        return create("aws_security_group", {"ingress": after})
    return update("aws_security_group", {"ingress": before}, {"ingress": after})


def nsg_rule(source, ports, access="Allow", direction="Inbound", protocol="Tcp"):
    rule = {"source_address_prefix": source, "destination_port_range": ports, "protocol": protocol}
    return rule | {"access": access, "direction": direction, "destination_port_ranges": []}


def firewall(*ports, **more):
    return create(
        "google_compute_firewall", {"allow": [{"protocol": "tcp", "ports": ports}], **more}
    )


def service(number, annotations=None, **spec):
    spec = {"type": "LoadBalancer", "port": [{"port": number}], **spec}
    after = {"metadata": [{"annotations": annotations}], "spec": [spec]}
    return create("kubernetes_service_v1", after)


def allow(action=None, resource="*", **more):
    return {"Effect": "Allow", "Action": action, "Resource": resource, **more}


def document(statement):
    return {"policy": json.dumps({"Statement": statement})}


def policy(statement, before=None, kind="aws_iam_policy"):
    if before is None:
        return create(kind, document(statement))
    return update(kind, document(before), document(statement))


def anyone_if(operator, key, value):
    return policy(allow("sqs:SendMessage", Principal="*", Condition={operator: {key: value}}))


def github_trust(**conditions):
    issuer = "token.actions.githubusercontent.com"
    statement = allow(
        "sts:AssumeRoleWithWebIdentity",
        Principal={"Federated": f"arn:aws:iam::111122223333:oidc-provider/{issuer}"},
        Condition={"StringLike": {f"{issuer}:{key}": each for key, each in conditions.items()}},
    )
    return create("aws_iam_role", {"assume_role_policy": document(statement)["policy"]})


def binding(role, *members):
    return {"role": role, "members": members}


def role_binding(role, name):
    after = {"role_ref": [{"name": role}], "subject": [{"name": name}]}
    return create("kubernetes_cluster_role_binding", after)


def manifest(kind, **body):
    return {"manifest": {"kind": kind, **body}}


SSH, MANAGED = port(22, WORLD), "arn:aws:iam::aws:policy/"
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
        policy(allow("s3:GetObject", Principal={"AWS": ["*"]}), kind="aws_s3_bucket_policy"),
        policy(allow("s3:GetObject", NotPrincipal={"AWS": "x"}), kind="aws_s3_bucket_policy"),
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
            "google_folder_iam_binding", binding("roles/owner", "a"), binding("roles/owner", "b")
        ),
        create(
            "google_storage_bucket_iam_policy",
            {"policy_data": json.dumps({"bindings": [binding("roles/viewer", "allUsers")]})},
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
    flip("aws_db_instance", "backup_retention_period", 7, 3),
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

OFF_STANDARD = [
    ("required-tags", create("aws_vpc", {"tags": None}, after_unknown={"tags_all": True})),
    ("required-tags", flip("azurerm_public_ip", "tags", {"Owner": "a"}, {})),
    ("required-tags", create("google_pubsub_topic", {"labels": {"Team": "a"}})),
    ("allowed-regions", create("aws_subnet", {"availability_zone": "us-east-1a"})),
    ("allowed-regions", create("azurerm_resource_group", {"location": "eastus"})),
    ("allowed-instance-sizes", flip("aws_instance", "instance_type", "t3.small", "p5.48xlarge")),
    ("deletion-protection", create("aws_dynamodb_table", {"deletion_protection_enabled": None})),
]
UP_TO_STANDARD = [
    create("aws_vpc", {"tags": None, "tags_all": {"Owner": "a"}, "region": "eu-west-1"}),
    create("aws_route", {}),
    flip("aws_vpc", "tags", {"Name": "a"}, {"Name": "b"}),
    create("azurerm_resource_group", {"location": "westeurope"}),
    create("google_compute_instance", {"zone": "europe-west4-a", "machine_type": "e2-small"}),
    update("aws_instance", {"instance_type": "m5.large"}, {"instance_type": "m5.large", "a": 1}),
    create("aws_dynamodb_table", {"deletion_protection_enabled": True}),
    create("aws_s3_bucket", {}),
]


def named(case):
    return case if isinstance(case, str) else case["type"]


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


@pytest.mark.parametrize(("rule", "change"), OFF_STANDARD, ids=named)
def test_a_standard_is_only_enforced_once_configured(rule, change):
    assert rules(change) == []
    assert [(each.rule, each.level) for each in findings(change, options=STRICT)] == [
        (rule, "review")
    ]


@pytest.mark.parametrize("change", UP_TO_STANDARD, ids=named)
def test_a_change_that_keeps_to_the_standards_is_quiet(change):
    assert findings(change, options=STRICT) == []


def test_a_resource_without_a_region_has_its_providers():
    change = create("aws_route", {})
    configuration = coded(change)
    configuration["root_module"]["resources"][0]["provider_config_key"] = "aws"
    region = {"region": {"references": ["var.region"]}}
    configuration["provider_config"] = {"aws": {"expressions": region}}

    for name, expected in (("us-east-1", ["allowed-regions"]), ("eu-west-1", [])):
        fields = {"configuration": configuration, "variables": {"region": {"value": name}}}
        assert rules(change, options=STRICT, **fields) == expected


def test_a_data_store_asks_for_the_backup_and_the_way_back():
    (finding,) = findings(delete("google_sql_database_instance"))

    assert "backup" in finding.message
    assert "way back" in finding.message


def test_a_protection_that_goes_with_its_bucket_is_only_a_notice():
    block = delete("aws_s3_bucket_public_access_block", ALL_BLOCKED | {"bucket": "files"})

    assert rules(delete("aws_s3_bucket", {"id": "files"}), block) == [
        "critical-delete",
        "other-delete",
    ]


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
    change = create("aws_s3_bucket_policy", {}, after_unknown={"policy": True})
    configuration = coded(change, policy={"references": [f"{source}.json", source]})

    found = rules(read | {"mode": "data"}, change, configuration=configuration)
    assert found == ["iam-widened", "unknown-value"]


@pytest.mark.parametrize(
    ("change", "attribute", "detail"),
    [
        (group(None, [SSH]), "ingress", "TCP 22"),
        (policy(allow("s3:*")), "policy", "s3:*"),
        (create("google_folder_iam_binding", binding("roles/editor", "a")), "role", "editor"),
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
