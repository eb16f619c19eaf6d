"""Google Cloud."""

from iacportal.tf.policy.risk.grants import Grant
from iacportal.tf.policy.risk.ingress import Ingress
from iacportal.tf.policy.risk.knowledge import Guard, Tables
from iacportal.tf.policy.risk.settings import (
    BACKUPS,
    DELETION,
    ENCRYPTION,
    LOGGING,
    PUBLIC_BLOCK,
    VERSIONING,
    Protection,
    Public,
    waiver,
)
from iacportal.tf.policy.risk.subject import Check

_CRITICAL = {
    "database": """google_sql_database_instance google_sql_database google_spanner_instance
        google_spanner_database google_bigtable_instance google_bigtable_table
        google_bigquery_dataset google_bigquery_table google_firestore_database
        google_alloydb_cluster google_alloydb_instance google_redis_instance google_redis_cluster
        google_memorystore_instance google_firebase_database_instance""",
    "disk": """google_compute_disk google_compute_region_disk google_filestore_instance
        google_netapp_volume""",
    "bucket": "google_storage_bucket",
    "stream": "google_managed_kafka_cluster google_managed_kafka_topic",
    "backup": """google_compute_snapshot google_backup_dr_backup_vault google_alloydb_backup
        google_filestore_backup""",
    "log store": "google_logging_*_bucket_config",
    "address": "google_compute_address google_compute_global_address",
    "DNS entry": "google_dns_managed_zone google_dns_record_set",
    "network": """google_compute_network google_compute_subnetwork google_compute_router
        google_compute_router_nat google_compute_network_peering google_compute_vpn_tunnel
        google_compute_*vpn_gateway google_compute_interconnect_attachment
        google_service_networking_connection""",
    "instance": """google_compute_instance google_compute_instance_from_template
        google_compute_*instance_group_manager google_container_node_pool
        google_workbench_instance google_notebooks_instance""",
    "cluster": "google_container_cluster google_dataproc_cluster google_composer_environment",
    "identity": """google_service_account google_iam_workload_identity_pool
        google_iam_workload_identity_pool_provider google_cloud_identity_group""",
    "key": """google_kms_key_ring google_kms_crypto_key google_kms_crypto_key_version
        google_service_account_key google_privateca_certificate_authority""",
    "secret": "google_secret_manager_secret google_secret_manager_regional_secret",
    "registry": "google_artifact_registry_repository google_container_registry",
    "repository": "google_sourcerepo_repository google_secure_source_manager_repository",
    "resource container": "google_project google_folder",
}

_OWNERS = (
    r"roles/(owner|editor|admin|iam\.securityAdmin"
    r"|resourcemanager\.(organizationAdmin|folderAdmin|folderIamAdmin|projectIamAdmin))"
)
_PUBLIC = "allUsers|allAuthenticatedUsers"
_SCOPE = "project folder org_id bucket dataset_id"
_DATASET_MEMBERS = "special_group iam_member"

_INGRESS: dict[str, list[Check]] = {
    "google_compute_firewall": [
        Ingress(
            "source_ranges",
            ports_within="allow",
            protocol="protocol",
            ports="ports",
            unless={"direction": "egress", "disabled": "true"},
            open_unless="source_tags source_service_accounts",
        )
    ],
    "google_compute_*firewall_policy_rule": [
        Ingress(
            "match.src_ip_ranges",
            ports_within="match.layer4_configs",
            protocol="ip_protocol",
            ports="ports",
            only={"action": "allow"},
            unless={"direction": "egress", "disabled": "true"},
        )
    ],
    "google_sql_database_instance": [
        Ingress("settings.ip_configuration.authorized_networks.value")
    ],
    "google_alloydb_instance": [Ingress("network_config.authorized_external_networks.cidr_range")],
    "google_container_cluster": [
        Ingress(
            "master_authorized_networks_config.cidr_blocks.cidr_block",
            serves_https=True,
            open_unless="master_authorized_networks_config",
            on_create=False,
        )
    ],
}

_ACCESS: dict[str, list[Check]] = {
    "google_*_iam_member": [Grant("role", "member", _OWNERS, _PUBLIC, scope=_SCOPE)],
    "google_*_iam_binding": [Grant("role", "members", _OWNERS, _PUBLIC, scope=_SCOPE)],
    "google_*_iam_policy": [
        Grant("role", "members", _OWNERS, _PUBLIC, within="policy_data.bindings", scope=_SCOPE)
    ],
    "google_bigquery_dataset": [Grant("role", _DATASET_MEMBERS, public=_PUBLIC, within="access")],
    "google_bigquery_dataset_access": [Grant("role", _DATASET_MEMBERS, public=_PUBLIC)],
}

_PUBLIC_SETTINGS: dict[str, list[Check]] = {
    "google_storage_*_access_control": [Public("entity", _PUBLIC)],
    "google_storage_*_acl": [
        Public("role_entity", f".*:({_PUBLIC})"),
        Public("predefined_acl", "public.*|authenticated.*"),
    ],
    "google_sql_database_instance": [
        Public("settings.ip_configuration.ipv4_enabled", on_create=False)
    ],
    "google_alloydb_instance": [Public("network_config.enable_public_ip")],
    "google_container_cluster": [
        Public("private_cluster_config.enable_private_endpoint", "false", on_create=False)
    ],
}

_PROTECTIONS: dict[str, list[Check]] = {
    """google_sql_database_instance google_spanner_database google_bigtable_instance
    google_bigquery_table google_compute_instance google_container_cluster google_alloydb_cluster
    google_redis_instance google_secret_manager_secret google_cloud_run_v2_* google_folder""": [
        Protection(DELETION, "deletion_protection")
    ],
    "google_bigtable_table": [Protection(DELETION, "deletion_protection", off="|unprotected")],
    "google_redis_cluster google_filestore_instance google_memorystore_instance": [
        Protection(DELETION, "deletion_protection_enabled")
    ],
    "google_project": [Protection(DELETION, "deletion_policy", off="delete")],
    "google_sql_database_instance": [
        Protection(DELETION, "settings.deletion_protection_enabled"),
        Protection(BACKUPS, "settings.backup_configuration.enabled"),
        Protection(BACKUPS, "settings.backup_configuration.point_in_time_recovery_enabled"),
        Protection(BACKUPS, "settings.backup_configuration.binary_log_enabled"),
        Protection(ENCRYPTION, "settings.ip_configuration.require_ssl"),
        Protection(ENCRYPTION, "settings.ip_configuration.ssl_mode", off="allow_unencrypted.*"),
        Protection(ENCRYPTION, "encryption_key_name"),
    ],
    "google_firestore_database": [
        Protection(DELETION, "delete_protection_state", off=".*disabled|.*unspecified"),
        Protection(BACKUPS, "point_in_time_recovery_enablement", off=".*disabled"),
    ],
    "google_alloydb_cluster": [
        Protection(BACKUPS, "automated_backup_policy.enabled"),
        Protection(BACKUPS, "continuous_backup_config.enabled"),
    ],
    "google_redis_instance": [
        Protection(ENCRYPTION, "transit_encryption_mode"),
        Protection(BACKUPS, "persistence_config.persistence_mode"),
    ],
    "google_storage_bucket": [
        Protection(VERSIONING, "versioning.enabled"),
        Protection(LOGGING, "logging.log_bucket"),
        Protection(ENCRYPTION, "encryption.default_kms_key_name"),
        Protection(BACKUPS, "soft_delete_policy.retention_duration_seconds"),
        Protection(DELETION, "retention_policy.retention_period"),
        Protection(PUBLIC_BLOCK, "public_access_prevention", off="|inherited|unspecified"),
        waiver(DELETION, "force_destroy"),
    ],
    "google_bigquery_dataset": [
        Protection(ENCRYPTION, "default_encryption_configuration.kms_key_name"),
        waiver(DELETION, "delete_contents_on_destroy"),
    ],
    "google_compute_disk google_compute_region_disk": [
        Protection(ENCRYPTION, "disk_encryption_key")
    ],
    "google_pubsub_topic": [Protection(ENCRYPTION, "kms_key_name")],
    "google_compute_subnetwork google_compute_firewall": [
        Protection(LOGGING, "log_config enable_logging enable_flow_logs", any_of=True)
    ],
    "google_compute_*backend_service google_compute_router_nat": [
        Protection(LOGGING, "log_config.enable")
    ],
    "google_container_cluster": [
        Protection(LOGGING, "logging_service"),
        Protection(LOGGING, "logging_config.enable_components", itemised=True),
        Protection(ENCRYPTION, "database_encryption.state", off="decrypted"),
    ],
    "google_logging_*_sink": [waiver(LOGGING, "disabled")],
    "google_*_iam_audit_config": [Protection(LOGGING, "audit_log_config.log_type", itemised=True)],
}

TABLES = Tables(
    critical=_CRITICAL,
    checks=[_INGRESS, _ACCESS, _PUBLIC_SETTINGS, _PROTECTIONS],
    guards={
        "google_logging_*_sink google_*_iam_audit_config": Guard(LOGGING),
        "google_resource_manager_lien": Guard(DELETION),
        "google_compute_*disk_resource_policy_attachment": Guard(BACKUPS, "disk"),
        "google_*_backup_schedule google_*_backup_plan": Guard(BACKUPS, "database"),
    },
    sizes={
        "google_compute_instance google_compute_*instance_template": "machine_type",
        "google_container_cluster google_container_node_pool": "node_config.machine_type",
        "google_sql_database_instance": "settings.tier",
    },
    tags="labels terraform_labels effective_labels resource_labels settings.user_labels",
    regions="region location zone",
)
