"""Resources that replace everyone else's access, and their harmless look-alikes."""

import json

import pytest

from tests.tf.risk_changes import (
    MANAGED,
    allow,
    binding,
    coded,
    create,
    delete,
    findings,
    flip,
    named,
    replace,
    rules,
    update,
)

OWNER, VIEWERS = binding("roles/owner", "user:a"), binding("roles/viewer", "user:b", "user:c")
SHARED = {"policy_arn": f"{MANAGED}ReadOnlyAccess", "roles": ["app", "reports"]}
ON_FILES = {"bucket": "files", **VIEWERS}
NODES, ADMINS = (f"- rolearn: arn:aws:iam::111122223333:role/{each}\n" for each in ("node", "ops"))


def iam_policy(*bindings, **target):
    return {"policy_data": json.dumps({"bindings": bindings}), **target}


def config_map(name, roles):
    return {"metadata": [{"name": name}], "data": {"mapRoles": roles}}


def vault(*holders):
    return {"access_policy": [{"object_id": each} for each in holders]}


def denying(action="s3:*", **condition):
    statement = {"Effect": "Deny", "Principal": "*", "Action": action, "Condition": condition}
    return {"bucket": "files", "policy": json.dumps({"Statement": [statement]})}


ONLY_APP = denying(StringNotLike={"aws:PrincipalArn": ["arn:aws:iam::111122223333:role/app"]})
ONLY_TLS = denying(Bool={"aws:SecureTransport": "false"})
ACCOUNT = "arn:aws:iam::111122223333:root"


def allowing(*principals, path="policy", **target):
    statements = [allow("s3:GetObject", Principal={"AWS": each}) for each in principals]
    return {path: json.dumps({"Statement": statements}), **target}


def trusting(*principals):
    return allowing(*principals, path="assume_role_policy")


def inline(*names):
    return [{"name": each, "policy": "{}"} for each in names]


def grants(*holders):
    return {"access_control_policy": [{"grant": [{"grantee": [{"id": each}]} for each in holders]}]}


def kept(kind, values):
    return update(kind, values, values, actions=["no-op"])


FLAGGED = [
    update("aws_s3_bucket_policy", ONLY_TLS, denying()),
    update("aws_s3_bucket_policy", ONLY_TLS, ONLY_APP),
    create("aws_s3_bucket_policy", ONLY_TLS),
    create("aws_sns_topic_policy", allowing("app", arn="arn:aws:sns:eu-west-1:1:orders")),
    create("aws_opensearch_domain_policy", {"domain_name": "logs"}),
    create("aws_ecr_registry_policy", allowing("app")),
    update("aws_s3_bucket_policy", allowing("a", "b", "c"), allowing("c")),
    update("aws_s3_bucket_policy", allowing("a"), ONLY_TLS),
    delete("aws_s3_bucket_policy", allowing("partner", bucket="files")),
    delete("aws_sqs_queue_policy", allowing("*")),
    delete("aws_ecr_registry_policy", allowing("partner")),
    update("aws_kms_key", allowing(ACCOUNT, "app"), allowing("app")),
    update("aws_iam_role", trusting("a", "b"), trusting("c")),
    create("aws_s3_bucket_acl", {"bucket": "files", "acl": "private"}),
    update("aws_s3_bucket_acl", grants("owner", "partner"), grants("owner")),
    flip("aws_s3_bucket_acl", "acl", "log-delivery-write", "private"),
    flip("aws_s3_bucket", "grant", [{"id": "owner"}, {"id": "partner"}], [{"id": "owner"}]),
    flip("aws_iam_role", "inline_policy", inline("a"), [{"name": "", "policy": ""}]),
    flip("aws_iam_role", "inline_policy", inline("a", "b"), [{"name": None, "policy": None}]),
    flip("aws_iam_role", "inline_policy", inline("a", "b", "c"), inline("a")),
    create("aws_route53_records_exclusive", {"zone_id": "Z1"}),
    create("azurerm_synapse_workspace_aad_admin", {"synapse_workspace_id": "/w", "object_id": "a"}),
    create("google_access_context_manager_service_perimeters", {"parent": "accessPolicies/1"}),
    update("aws_s3_bucket_policy", ONLY_TLS, denying(NotIpAddress={"aws:SourceIp": "192.0.2.1"})),
    create("aws_default_network_acl", {"default_network_acl_id": "acl-1"}),
    create("google_project_iam_policy", iam_policy(VIEWERS, project="shop")),
    create("google_organization_iam_policy", iam_policy(VIEWERS, org_id="1")),
    create("google_pubsub_topic_iam_policy", iam_policy(VIEWERS, topic="orders")),
    create("google_storage_bucket_iam_binding", ON_FILES, after_unknown={"id": True, "etag": True}),
    create("google_project_iam_binding", {"project": "shop", **VIEWERS}),
    update("google_folder_iam_policy", iam_policy(OWNER, VIEWERS), iam_policy(VIEWERS)),
    update("google_storage_bucket_iam_binding", ON_FILES, ON_FILES | {"members": ["user:d"]}),
    replace("google_storage_bucket_iam_binding", ON_FILES, ON_FILES | {"bucket": "other"}),
    delete("google_project_iam_policy", iam_policy(OWNER, project="shop")),
    delete("google_storage_bucket_iam_binding", ON_FILES),
    create("google_storage_bucket_acl", {"bucket": "files", "role_entity": ["READER:user-a"]}),
    create("google_compute_project_metadata", {"metadata": {"tier": "web"}}),
    flip("google_bigquery_dataset", "access", [{"user_by_email": "a"}, {"domain": "b"}], []),
    create("aws_iam_policy_attachment", SHARED),
    update("aws_iam_policy_attachment", SHARED, SHARED | {"roles": ["app"]}),
    delete("aws_iam_policy_attachment", SHARED),
    create("aws_iam_group_membership", {"group": "ops", "users": ["a"]}),
    flip("aws_iam_group_membership", "users", ["a", "b", "c"], ["a"]),
    create("aws_iam_role_policies_exclusive", {"role_name": "app", "policy_names": []}),
    flip("aws_iam_role", "managed_policy_arns", ["a", "b"], []),
    flip("aws_iam_group_policy_attachments_exclusive", "policy_arns", ["a", "b"], ["a"]),
    create("aws_vpc_security_group_rules_exclusive", {"security_group_id": "sg-1"}),
    create("aws_lakeformation_data_lake_settings", {"admins": ["a"]}),
    flip("aws_eks_cluster", "access_config.authentication_mode", "API_AND_CONFIG_MAP", "API"),
    update("azurerm_key_vault", vault("a", "b"), vault("a")),
    flip("azurerm_key_vault", "rbac_authorization_enabled", False, True),
    flip("azurerm_key_vault", "enable_rbac_authorization", True, False),
    flip("azuread_group", "members", ["a", "b", "c"], ["c"]),
    flip("azuread_application", "owners", ["a"], []),
    flip("azurerm_mssql_server", "azuread_administrator.object_id", "a", "b"),
    flip("azurerm_mssql_server", "azuread_administrator.azuread_authentication_only", False, True),
    create("kubernetes_config_map_v1_data", config_map("aws-auth", NODES)),
    update("kubernetes_config_map_v1", *(config_map("aws-auth", each) for each in (NODES, ADMINS))),
    delete("kubernetes_config_map", config_map("aws-auth", NODES)),
    flip("kubernetes_role_binding_v1", "subject", [{"name": "a"}, {"name": "b"}], [{"name": "c"}]),
    create("github_team_members", {"team_id": "ops", "members": [{"username": "a"}]}),
]

QUIET = [
    update("aws_s3_bucket_policy", denying("s3:DeleteBucket"), ONLY_TLS),
    update("aws_s3_bucket_policy", ONLY_TLS, denying("s3:DeleteBucket")),
    update("aws_s3_bucket_policy", allowing("a", "b"), allowing("a")),
    update("aws_s3_bucket_policy", allowing("*"), allowing("a")),
    update("aws_kms_key", allowing(ACCOUNT, "app"), allowing(ACCOUNT)),
    update("aws_iam_role", trusting(ACCOUNT), trusting("app")),
    create("aws_s3_bucket_acl", {"acl": "private"}, after_unknown={"bucket": True}),
    update("aws_s3_bucket_acl", grants("owner"), grants("partner", "owner")),
    flip("aws_s3_bucket_acl", "acl", "public-read", "private"),
    flip("aws_iam_role", "inline_policy", inline("a", "b"), inline("a")),
    flip("aws_iam_role", "inline_policy", inline("old"), inline("renamed")),
    flip("aws_iam_role", "inline_policy", [{"name": "", "policy": ""}], []),
    create("aws_route53_record", {"zone_id": "Z1"}),
    create("azurerm_synapse_workspace_aad_admin", {}, after_unknown={"synapse_workspace_id": True}),
    create("google_project_iam_binding", {"project": "shop"}, after_unknown={"role": True}),
    update("aws_s3_bucket_policy", ONLY_APP, ONLY_TLS),
    create("aws_default_network_acl", {}, after_unknown={"default_network_acl_id": True}),
    create("google_project_iam_member", {"project": "shop", "role": "roles/viewer", "member": "a"}),
    create("google_kms_crypto_key_iam_binding", VIEWERS, after_unknown={"crypto_key_id": True}),
    update("google_project_iam_policy", iam_policy(OWNER), iam_policy(VIEWERS, OWNER)),
    update("google_storage_bucket_iam_binding", ON_FILES, ON_FILES | {"members": ["user:b"]}),
    create("google_compute_project_metadata_item", {"key": "tier", "value": "web"}),
    create("aws_iam_role_policy_attachment", {"policy_arn": SHARED["policy_arn"], "role": "app"}),
    create("aws_iam_user_group_membership", {"user": "a", "groups": ["ops"]}),
    update("aws_iam_policy_attachment", SHARED, SHARED | {"roles": ["reports", "new", "app"]}),
    flip("aws_iam_group_membership", "users", ["a", "b"], ["a"]),
    flip(
        "aws_eks_cluster", "access_config.authentication_mode", "CONFIG_MAP", "API_AND_CONFIG_MAP"
    ),
    create("azurerm_key_vault", vault("a") | {"rbac_authorization_enabled": True}),
    create("azurerm_key_vault_access_policy", {"object_id": "a"}),
    update("azurerm_key_vault", vault("a"), vault("b", "a")),
    flip("azurerm_key_vault", "rbac_authorization_enabled", None, False),
    flip("azuread_group", "members", ["a"], ["a", "b"]),
    flip("kubernetes_role_binding_v1", "subject.name", "a", "b"),
    create("kubernetes_config_map", config_map("settings", NODES)),
    update(
        "kubernetes_config_map", *(config_map("aws-auth", each) for each in (NODES, ADMINS + NODES))
    ),
]


@pytest.mark.parametrize("change", FLAGGED, ids=named)
def test_taking_away_the_access_of_others_needs_review(change):
    assert [(each.rule, each.level) for each in findings(change)] == [("access-replaced", "review")]


@pytest.mark.parametrize("change", QUIET, ids=named)
def test_adding_to_a_list_is_quiet(change):
    assert findings(change) == []


def test_nobody_has_access_to_lose_on_what_the_same_plan_creates():
    on_bucket = create("google_storage_bucket_iam_binding", ON_FILES)
    on_role = create("aws_iam_role_policies_exclusive", {"role_name": "app"})

    assert rules(create("google_storage_bucket", {"name": "files"}), on_bucket) == []
    assert rules(create("aws_iam_role", {"name": "app"}), on_role) == []
    on_files = create("aws_s3_bucket_policy", ONLY_APP)
    assert rules(create("aws_s3_bucket", {"bucket": "files"}), on_files) == []
    assert rules(create("google_storage_bucket", {"name": "b"}), on_bucket) == ["access-replaced"]
    assert rules(create("aws_iam_user", {"name": "app"}), on_role) == ["access-replaced"]


@pytest.mark.parametrize(
    ("kind", "path", "shared", "voided"),
    [
        (
            "aws_s3_bucket_ownership_controls",
            "rule.object_ownership",
            "ObjectWriter",
            "BucketOwnerEnforced",
        ),
        ("google_storage_bucket", "uniform_bucket_level_access", False, True),
        ("azurerm_storage_account", "shared_access_key_enabled", True, False),
        ("azurerm_servicebus_namespace", "local_auth_enabled", True, False),
        ("azurerm_kubernetes_cluster", "local_account_disabled", False, True),
        ("azurerm_postgresql_flexible_server", "authentication.password_auth_enabled", True, False),
    ],
)
def test_ending_one_way_in_needs_review_unless_it_was_never_there(kind, path, shared, voided):
    assert rules(flip(kind, path, shared, voided)) == ["access-replaced"]
    assert rules(flip(kind, path, voided, shared)) == []
    assert rules(create(kind, flip(kind, path, shared, voided)["change"]["after"])) == []


@pytest.mark.parametrize(
    ("now", "new", "found"),
    [
        ({"policy": ""}, ONLY_TLS, []),
        ({"policy": ""}, denying("s3:DeleteBucket"), []),
        ({"policy": ""}, ONLY_APP, ["access-replaced"]),
        (ONLY_TLS, allowing("app"), []),
        (allowing("app"), allowing("reports", "app"), []),
        (allowing("partner"), allowing("app"), ["access-replaced"]),
        ({}, allowing("app"), ["access-replaced"]),
    ],
)
def test_a_new_policy_is_compared_with_the_one_that_its_bucket_shows(now, new, found):
    bucket = kept("aws_s3_bucket", now | {"id": "files"})

    assert rules(bucket, create("aws_s3_bucket_policy", new | {"bucket": "files"})) == found


def test_pinning_the_policies_that_a_role_has_takes_none_away():
    role = kept("aws_iam_role", {"name": "app", "inline_policy": inline("a", "b")})

    def found(*names):
        values = {"role_name": "app", "policy_names": names}
        return rules(role, create("aws_iam_role_policies_exclusive", values))

    assert found("b", "a") == []
    assert found("a") == ["access-replaced"]


def test_a_list_that_moves_to_another_holder_is_new_to_that_one():
    change = replace("aws_iam_user_policies_exclusive", {"user_name": "a"}, {"user_name": "b"})

    assert rules(change) == ["other-delete", "access-replaced"]


def test_a_new_project_has_an_owner_to_lose():
    project = create("google_project", {"project_id": "shop"})
    whole = create("google_project_iam_policy", iam_policy(VIEWERS, project="shop"))

    assert rules(project, whole) == ["access-replaced"]


def test_a_name_that_is_only_looked_up_at_apply_is_not_taken_for_a_new_one():
    change = create("aws_iam_group_membership", {}, after_unknown={"group": True})

    def found(source):
        return rules(change, configuration=coded(change, group={"references": [source]}))

    assert found("aws_iam_group.ops.name") == []
    assert found("data.aws_iam_group.ops.group_name") == ["access-replaced"]


def test_a_list_that_goes_with_its_object_or_is_left_in_place_is_only_a_notice():
    bucket = delete("google_storage_bucket", {"name": "files"})
    on_bucket = delete("google_storage_bucket_iam_binding", ON_FILES | {"bucket": "b/files"})

    assert rules(bucket, on_bucket) == ["critical-delete", "other-delete"]
    assert rules(delete("aws_iam_role_policies_exclusive")) == ["other-delete"]


def test_a_resource_policy_may_go_if_it_allows_nobody_comes_back_or_goes_with_its_object():
    shared = allowing("partner", bucket="files")
    bucket, policy = delete("aws_s3_bucket", {"id": "files"}), "aws_s3_bucket_policy"

    assert rules(delete(policy, ONLY_TLS)) == ["other-delete"]
    assert rules(replace(policy, shared, shared)) == ["other-delete"]
    assert rules(bucket, delete(policy, shared)) == ["critical-delete", "other-delete"]


def test_members_that_are_unknown_are_not_taken_for_dropped():
    change = update("azuread_group", {"members": ["a"]}, {}, after_unknown={"members": True})

    assert rules(change) == ["unknown-value"]


def test_those_who_lose_access_are_named_unless_they_are_marked():
    sides = (SHARED, SHARED | {"roles": ["app"]})
    (plain,) = findings(update("aws_iam_policy_attachment", *sides))
    (marked,) = findings(
        update("aws_iam_policy_attachment", *sides, before_sensitive={"roles": True})
    )

    assert "(reports)" in plain.message
    assert "reports" not in marked.message
