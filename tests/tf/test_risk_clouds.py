"""Names that are particular to one cloud, and types that only sound like something critical."""

import pytest

from iacportal.tf.policy.rules import RuleOptions
from tests.tf.risk_changes import (
    OFFICE,
    WORLD,
    create,
    delete,
    findings,
    flip,
    named,
    replace,
    rules,
    update,
)

COSMOS = "azurerm_cosmosdb_account"


def policy_rules(source, port, **more):
    match = {"src_ip_ranges": [source], "layer4_config": [{"ip_protocol": "tcp", "ports": [port]}]}
    rule = {"action": "allow", "direction": "INGRESS", "match": [match], **more}
    return create("google_compute_network_firewall_policy_with_rules", {"rule": [rule]})


@pytest.mark.parametrize(
    ("rule", "kind", "path", "safe", "risky"),
    [
        ("protection-off", "google_pubsub_topic", "deletion_policy", "PREVENT", "DELETE"),
        ("protection-off", "google_compute_route", "deletion_policy", "PREVENT", "ABANDON"),
        ("protection-off", "google_storage_bucket", "deletion_policy", "PREVENT", None),
        ("protection-off", "google_project", "deletion_policy", "PREVENT", "DELETE"),
        ("protection-off", "google_spanner_database", "enable_drop_protection", True, False),
        ("protection-off", "google_workflows_workflow", "deletion_protection", True, False),
        ("protection-off", "google_cloud_run_v2_job", "deletion_protection", True, False),
        (
            "protection-off",
            "google_bigtable_authorized_view",
            "deletion_protection",
            "PROTECTED",
            "UNPROTECTED",
        ),
        ("protection-off", "google_kms_crypto_key_version", "state", "ENABLED", "DISABLED"),
        ("protection-off", "google_pubsub_subscription", "retain_acked_messages", True, False),
        (
            "protection-off",
            "aws_s3_bucket_replication_configuration",
            "rule",
            [{"destination": [{"bucket": name}]} for name in "ab"],
            [{"destination": [{"bucket": "a"}]}],
        ),
        ("protection-off", "aws_backup_plan", "rule.copy_action.destination_vault_arn", "a", None),
        ("protection-off", "google_spanner_instance", "force_destroy", False, True),
        (
            "protection-off",
            "kubernetes_stateful_set_v1",
            "spec.persistent_volume_claim_retention_policy.when_scaled",
            "Retain",
            "Delete",
        ),
        ("made-public", "google_cloud_run_v2_service", "invoker_iam_disabled", False, True),
        (
            "made-public",
            "google_cloud_run_service",
            "metadata.annotations",
            {},
            {"run.googleapis.com/invoker-iam-disabled": "true"},
        ),
        (
            "made-public",
            "azurerm_app_configuration",
            "public_network_access",
            "Disabled",
            "Enabled",
        ),
        ("made-public", "azurerm_mongo_cluster", "public_network_access", "Disabled", "Enabled"),
        ("made-public", "azurerm_linux_web_app", "public_network_access_enabled", False, True),
        ("made-public", "azurerm_data_factory", "public_network_enabled", False, True),
        ("open-ingress", COSMOS, "ip_range_filter", [OFFICE], [OFFICE, WORLD]),
        ("open-ingress", COSMOS, "ip_range_filter", [OFFICE], []),
        ("open-ingress", COSMOS, "ip_range_filter", OFFICE, f"{OFFICE},0.0.0.0"),
        ("open-ingress", COSMOS, "ip_range_filter", OFFICE, ""),
    ],
)
def test_a_setting_is_flagged_one_way_only(rule, kind, path, safe, risky):
    assert rules(flip(kind, path, safe, risky)) == [rule]
    assert rules(flip(kind, path, risky, safe)) == []


@pytest.mark.parametrize(
    ("kind", "path", "closed", "public"),
    [
        ("azurerm_cognitive_account", "network_acls", [{"default_action": "Deny"}], []),
        ("azurerm_linux_web_app", "site_config.ip_restriction_default_action", "Deny", "Allow"),
        ("azurerm_container_app", "ingress.external_enabled", False, True),
        ("aws_api_gateway_rest_api", "endpoint_configuration.types", ["PRIVATE"], ["REGIONAL"]),
        ("aws_apigatewayv2_route", "authorization_type", "JWT", "NONE"),
        ("aws_neptunegraph_graph", "public_connectivity", False, True),
        ("aws_ssm_document", "permissions", {"account_ids": "1"}, {"account_ids": "All"}),
        ("google_storage_bucket", "ip_filter", [{"mode": "Enabled"}], []),
        ("google_compute_instance", "network_interface.access_config", [], [{"nat_ip": ""}]),
    ],
)
def test_opening_needs_review_and_closing_is_quiet(kind, path, closed, public):
    assert rules(flip(kind, path, closed, public)) == ["made-public"]
    assert rules(flip(kind, path, public, closed)) == []


@pytest.mark.parametrize(
    ("kind", "path", "on", "off"),
    [
        ("aws_cloudtrail_event_data_store", "termination_protection_enabled", True, False),
        ("aws_emr_cluster", "termination_protection", True, False),
        ("aws_verifiedpermissions_policy_store", "deletion_protection", "ENABLED", "DISABLED"),
        ("aws_route53_zone", "force_destroy", False, True),
        ("aws_rds_cluster", "delete_automated_backups", False, True),
        ("aws_s3_bucket_replication_configuration", "rule.status", "Enabled", "Disabled"),
        ("aws_dlm_lifecycle_policy", "state", "ENABLED", "DISABLED"),
        ("aws_s3_access_point", "public_access_block_configuration.block_public_acls", True, False),
        ("azurerm_recovery_services_vault", "immutability", "Unlocked", "Disabled"),
        ("azurerm_data_protection_backup_vault", "soft_delete", "On", "Off"),
        ("azurerm_storage_account", "immutability_policy.state", "Unlocked", "Disabled"),
        ("azurerm_backup_protected_vm", "protection_state", "Protected", "ProtectionStopped"),
        ("google_workbench_instance", "enable_deletion_protection", True, False),
        ("google_alloydb_cluster", "deletion_policy", "DEFAULT", "FORCE"),
        ("google_redis_cluster", "persistence_config.mode", "AOF", "DISABLED"),
        ("google_storage_bucket_object", "temporary_hold", True, False),
        ("mongodbatlas_advanced_cluster", "termination_protection_enabled", True, False),
    ],
)
def test_a_protection_is_known_by_each_of_its_names(kind, path, on, off):
    assert rules(flip(kind, path, on, off)) == ["protection-off"]
    assert rules(flip(kind, path, off, on)) == []


def test_something_can_be_born_open():
    assert rules(policy_rules(WORLD, "22")) == ["open-ingress"]
    assert rules(create(COSMOS, {"ip_range_filter": [WORLD]})) == ["open-ingress"]
    assert rules(create("google_cloud_run_v2_service", {"invoker_iam_disabled": True})) == [
        "made-public"
    ]


@pytest.mark.parametrize(
    "change",
    [
        policy_rules(WORLD, "443"),
        policy_rules(OFFICE, "22"),
        policy_rules(WORLD, "22", action="deny"),
        flip("google_sql_user", "deletion_policy", "ABANDON", "DELETE"),
        flip("aws_rds_cluster", "delete_automated_backups", None, True),
        flip("azurerm_storage_account", "network_rules", [], [{"default_action": "Allow"}]),
        flip("aws_api_gateway_rest_api", "endpoint_configuration.types", ["EDGE"], ["REGIONAL"]),
        flip(
            "google_container_cluster",
            "private_cluster_config",
            [],
            [{"enable_private_nodes": True, "enable_private_endpoint": False}],
        ),
        create(COSMOS, {"ip_range_filter": []}),
        update(COSMOS, {"ip_range_filter": [OFFICE]}, {"public_network_access_enabled": False}),
    ],
    ids=named,
)
def test_a_look_alike_is_quiet(change):
    assert findings(change) == []


CRITICAL = """aws_sqs_queue aws_sns_topic aws_sns_topic_subscription aws_cloudhsm_v2_hsm
    aws_kms_custom_key_store aws_backup_logically_air_gapped_vault aws_docdb_cluster_snapshot
    azurerm_redis_enterprise_database azurerm_netapp_snapshot google_dataproc_metastore_service
    aws_secretsmanager_secret_version aws_lb_listener aws_acmpca_certificate_authority
    azurerm_servicebus_queue azurerm_storage_queue azurerm_servicebus_topic azurerm_lb_rule
    azurerm_eventgrid_system_topic azurerm_servicebus_subscription azurerm_sql_database
    azurerm_key_vault_managed_hardware_security_module_key azurerm_mysql_flexible_server
    google_cloud_tasks_queue google_pubsub_topic google_pubsub_subscription
    google_secret_manager_secret_version google_compute_global_forwarding_rule
    google_privateca_ca_pool google_privateca_certificate_authority helm_release
    aws_neptunegraph_graph aws_fsx_backup aws_prometheus_workspace azurerm_elastic_san_volume
    azurerm_log_analytics_workspace_table_custom_log google_healthcare_fhir_store
    google_filestore_snapshot"""
ORDINARY = """aws_sqs_queue_policy aws_lb_listener_rule azurerm_servicebus_subscription_rule
    azurerm_data_factory_linked_service_sql_server azurerm_iothub_endpoint_servicebus_queue
    azurerm_data_factory_linked_service_azure_sql_database google_pubsub_topic_iam_member
    azurerm_data_factory_linked_service_sql_managed_instance
    azurerm_data_protection_backup_policy_mysql_flexible_server
    azurerm_log_analytics_workspace_table google_healthcare_fhir_store_iam_member
    aws_ebs_fast_snapshot_restore azurerm_maintenance_assignment_virtual_machine_scale_set"""


@pytest.mark.parametrize("kind", CRITICAL.split())
def test_deleting_what_is_hard_to_get_back_needs_review(kind):
    assert rules(delete(kind)) == ["critical-delete"]


@pytest.mark.parametrize("kind", ORDINARY.split())
def test_deleting_what_only_sounds_like_it_is_a_notice(kind):
    assert rules(delete(kind)) == ["other-delete"]


def test_the_backup_of_a_database_is_not_taken_for_the_database():
    change = delete("azurerm_data_protection_backup_instance_postgresql_flexible_server")

    assert rules(change) == ["protection-off"]


@pytest.mark.parametrize(
    "kind",
    [
        "aws_efs_replication_configuration",
        "aws_glacier_vault_lock",
        "azurerm_storage_container_immutability_policy",
        "azurerm_mssql_failover_group",
        "google_backup_dr_backup_plan_association",
    ],
)
def test_deleting_a_replication_or_a_lock_needs_review(kind):
    assert rules(delete(kind)) == ["protection-off"]


def test_deleting_network_rules_only_opens_what_they_had_closed():
    kind = "azurerm_storage_account_network_rules"

    assert rules(delete(kind, {"default_action": "Deny"})) == ["protection-off"]
    assert rules(delete(kind, {"default_action": "Allow"})) == ["other-delete"]


def test_a_new_value_for_an_aws_secret_is_routine():
    assert rules(replace("aws_secretsmanager_secret_version", {}, {})) == ["other-delete"]


def test_a_guard_still_counts_whatever_its_own_deletion_policy():
    lien = delete("google_resource_manager_lien", {"deletion_policy": "DELETE"})

    assert rules(lien) == ["protection-off"]


def test_a_deletion_policy_meets_the_standard_but_is_never_demanded():
    def found(kind, **after):
        return rules(create(kind, after), options=RuleOptions(require_deletion_protection=True))

    assert found("google_bigquery_table", deletion_protection=False) == ["deletion-protection"]
    assert found("google_bigquery_table", deletion_policy="PREVENT") == []
    assert found("google_sql_database", deletion_policy="DELETE") == []
