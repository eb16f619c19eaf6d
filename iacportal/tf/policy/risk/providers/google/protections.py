"""Google Cloud: settings that protect a resource."""

from iacportal.tf.policy.risk.settings import (
    BACKUPS,
    DELETION,
    ENCRYPTION,
    LOGGING,
    PUBLIC_BLOCK,
    VERSIONING,
    Protection,
    waiver,
)
from iacportal.tf.policy.risk.subject import Check

PROTECTIONS: dict[str, list[Check]] = {
    """google_sql_database_instance google_spanner_database google_bigtable_instance
    google_bigquery_table google_compute_instance google_container_cluster google_alloydb_cluster
    google_redis_instance google_secret_manager_secret google_folder""": [
        Protection(DELETION, "deletion_protection")
    ],
    "google_*": [
        Protection(DELETION, "deletion_policy", off="(?!prevent$).*", if_offered=True),
        Protection(DELETION, "deletion_protection", off="|false|unprotected", if_offered=True),
        Protection(DELETION, "deletion_protection_enabled", if_offered=True),
        Protection(DELETION, "enable_drop_protection", if_offered=True),
        Protection(DELETION, "delete_protection", if_offered=True),
    ],
    """google_bigtable_instance google_spanner_instance google_dns_managed_zone
    google_storage_folder google_storage_managed_folder google_vertex_ai_featurestore
    google_vertex_ai_feature_online_store""": [waiver(DELETION, "force_destroy")],
    "google_workbench_instance": [Protection(DELETION, "enable_deletion_protection")],
    "google_backup_dr_backup_vault": [waiver(DELETION, "force_delete")],
    "google_redis_cluster google_filestore_instance google_memorystore_instance": [
        Protection(DELETION, "deletion_protection_enabled")
    ],
    "google_project": [Protection(DELETION, "deletion_policy", off="delete")],
    "google_sql_database_instance": [
        Protection(DELETION, "settings.deletion_protection_enabled"),
        Protection(BACKUPS, "settings.backup_configuration.enabled"),
        Protection(BACKUPS, "settings.final_backup_config.enabled"),
        Protection(BACKUPS, "settings.retain_backups_on_delete"),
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
        Protection(DELETION, "deletion_policy", off="force", on_by_default=True),
    ],
    "google_bigtable_table": [
        Protection(DELETION, "deletion_protection", off="|unprotected"),
        Protection(BACKUPS, "automated_backup_policy.retention_period"),
    ],
    "google_redis_cluster google_memorystore_instance": [
        Protection(BACKUPS, "persistence_config.mode"),
        Protection(BACKUPS, "automated_backup_config.retention"),
    ],
    "google_gke_backup_backup_plan": [
        waiver(BACKUPS, "deactivated"),
        waiver(BACKUPS, "backup_schedule.paused"),
    ],
    "google_netapp_backup_policy": [Protection(BACKUPS, "enabled")],
    "google_storage_bucket_object": [Protection(DELETION, "temporary_hold event_based_hold")],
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
    "google_kms_crypto_key_version": [Protection(ENCRYPTION, "state", off="disabled|destroy.*")],
    "google_pubsub_subscription": [Protection(BACKUPS, "retain_acked_messages")],
    "google_pubsub_topic": [Protection(ENCRYPTION, "kms_key_name")],
    "google_compute_subnetwork": [Protection(LOGGING, "log_config enable_flow_logs", any_of=True)],
    "google_compute_firewall": [Protection(LOGGING, "log_config enable_logging", any_of=True)],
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
