"""Google Cloud: settings that decide how long data is kept, and in how many copies."""

from iacportal.tf.policy.risk.data_loss import (
    Copies,
    Hold,
    Mode,
    Parts,
    Retention,
    Script,
    kafka_retention,
    lifetime,
)
from iacportal.tf.policy.risk.expiry import Expiry
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.subject import Check

_TABLE = Parent("google_bigtable_table", "table")
_SPANNER_LOSS = (
    r"\s*(drop\s+table|alter\s+table\s+\S+\s+"
    r"(drop\s+column|(add|replace|alter)\s+(row\s+deletion|ttl\s+interval)))\b.*"
)

DATA_LOSS: dict[str, list[Check]] = {
    "google_storage_bucket": [
        Expiry(
            "lifecycle_rule",
            """condition.age condition.num_newer_versions condition.days_since_custom_time
            condition.days_since_noncurrent_time""",
            "condition.matches_prefix",
            "condition.with_state condition.matches_storage_class condition.matches_suffix",
            ceilings="""condition.created_before condition.custom_time_before
            condition.noncurrent_time_before""",
            only={"action.type": "delete"},
        ),
        Retention("soft_delete_policy.retention_duration_seconds", zero_is_off=True),
        Hold("retention_policy.retention_period", zero_is_off=True),
    ],
    "google_artifact_registry_repository": [
        Expiry(
            "cleanup_policies",
            "condition.older_than",
            "condition.package_name_prefixes most_recent_versions.package_name_prefixes",
            "condition.tag_state condition.tag_prefixes condition.version_name_prefixes",
            ceilings="condition.newer_than most_recent_versions.keep_count",
            only={"action": "delete"},
            sparing={"action": "keep"},
            paused={"cleanup_policy_dry_run": "true"},
        ),
    ],
    "google_bigquery_dataset": [
        lifetime("default_table_expiration_ms"),
        lifetime("default_partition_expiration_ms"),
        Retention("max_time_travel_hours"),
    ],
    "google_bigquery_table": [
        lifetime("expiration_time"),
        lifetime("time_partitioning.expiration_ms"),
        Parts("schema.name", "column"),
    ],
    "google_bigtable_gc_policy": [
        Expiry("max_age", "duration days", parent=_TABLE),
        Expiry("max_version", "number", parent=_TABLE),
        Expiry("gc_rules.rules", "max_age max_version", parent=_TABLE),
        *(
            Mode(path, "intersection", "union", "a cell that is past any one limit is removed")
            for path in ("mode", "gc_rules.mode")
        ),
    ],
    "google_bigtable_table": [
        Parts("column_family.family", "column family"),
        Retention("change_stream_retention"),
        Retention("automated_backup_policy.retention_period", zero_is_off=True),
    ],
    "google_bigtable_instance": [Parts("cluster.cluster_id")],
    "google_firestore_field": [
        Expiry("ttl_config", parent=Parent("google_firestore_database", "database"))
    ],
    "google_firestore_backup_schedule": [Retention("retention")],
    "google_spanner_database": [
        Retention("version_retention_period"),
        Script("ddl", _SPANNER_LOSS),
    ],
    "google_spanner_backup_schedule": [Retention("retention_duration")],
    "google_sql_database_instance": [
        Retention("settings.backup_configuration.backup_retention_settings.retained_backups"),
        Retention("settings.backup_configuration.transaction_log_retention_days"),
        Retention("settings.final_backup_config.retention_days", zero_is_off=True),
        Copies("settings.availability_type", "regional"),
    ],
    "google_alloydb_cluster": [
        Retention("automated_backup_policy.time_based_retention.retention_period"),
        Retention("automated_backup_policy.quantity_based_retention.count"),
        Retention("continuous_backup_config.recovery_window_days"),
    ],
    "google_alloydb_instance": [
        Copies("availability_type", "regional"),
        Copies("read_pool_config.node_count"),
    ],
    "google_redis_instance google_redis_cluster google_memorystore_instance": [
        Copies("replica_count")
    ],
    "google_redis_cluster google_memorystore_instance": [
        Retention("automated_backup_config.retention")
    ],
    "google_logging_*_bucket_config": [Retention("retention_days")],
    "google_pubsub_topic": [Retention("message_retention_duration", unset=0)],
    "google_pubsub_subscription": [
        Retention("message_retention_duration"),
        lifetime("expiration_policy.ttl"),
    ],
    "google_managed_kafka_topic": kafka_retention("configs"),
    "google_pubsub_lite_topic": [lifetime("retention_config.period")],
    "google_secret_manager_secret google_secret_manager_regional_secret": [
        lifetime("ttl"),
        lifetime("expire_time"),
        Retention("version_destroy_ttl", unset=0),
    ],
    "google_compute_resource_policy": [
        Retention("snapshot_schedule_policy.retention_policy.max_retention_days")
    ],
    "google_gke_backup_backup_plan": [
        lifetime("retention_policy.backup_retain_days"),
        Hold("retention_policy.backup_delete_lock_days", unset=0),
    ],
    "google_backup_dr_backup_vault": [Hold("backup_minimum_enforced_retention_duration")],
    "google_backup_dr_backup_plan": [
        Retention("backup_retention_days", within="backup_rules", key="rule_id"),
        Retention("log_retention_days"),
    ],
    "google_netapp_volume": [
        Retention(f"snapshot_policy.{each}_schedule.snapshots_to_keep")
        for each in ("hourly", "daily", "weekly", "monthly")
    ],
    "google_netapp_backup_policy": [
        Retention(f"{each}_backup_limit") for each in ("daily", "weekly", "monthly")
    ],
    "google_netapp_backup_vault": [
        Hold("backup_retention_policy.backup_minimum_enforced_retention_days", unset=0)
    ],
    "google_storage_bucket_object": [Hold("retention.retain_until_time", unset=0)],
    "google_composer_environment": [
        Retention(
            "config.data_retention_config.airflow_metadata_retention_config.retention_days",
            zero_is_off=True,
        )
    ],
}
