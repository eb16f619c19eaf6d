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
    google_privateca_ca_pool google_privateca_certificate_authority helm_release"""
ORDINARY = """aws_sqs_queue_policy aws_lb_listener_rule azurerm_servicebus_subscription_rule
    azurerm_data_factory_linked_service_sql_server azurerm_iothub_endpoint_servicebus_queue
    azurerm_data_factory_linked_service_azure_sql_database google_pubsub_topic_iam_member
    azurerm_data_factory_linked_service_sql_managed_instance
    azurerm_data_protection_backup_policy_mysql_flexible_server
    azurerm_maintenance_assignment_virtual_machine_scale_set"""


@pytest.mark.parametrize("kind", CRITICAL.split())
def test_deleting_what_is_hard_to_get_back_needs_review(kind):
    assert rules(delete(kind)) == ["critical-delete"]


@pytest.mark.parametrize("kind", ORDINARY.split())
def test_deleting_what_only_sounds_like_it_is_a_notice(kind):
    assert rules(delete(kind)) == ["other-delete"]


def test_the_backup_of_a_database_is_not_taken_for_the_database():
    change = delete("azurerm_data_protection_backup_instance_postgresql_flexible_server")

    assert rules(change) == ["protection-off"]


def test_ending_the_replication_of_a_file_system_needs_review():
    assert rules(delete("aws_efs_replication_configuration")) == ["protection-off"]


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
