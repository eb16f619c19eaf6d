"""Amazon Web Services: settings that decide how long data is kept, and in how many copies."""

from iacportal.tf.policy.risk.data_loss import (
    Copies,
    Hold,
    Mode,
    Parts,
    Retention,
    kafka_retention,
    lifetime,
)
from iacportal.tf.policy.risk.expiry import POSITIVE, Expiry
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.subject import Check

_BUCKET = Parent("aws_s3_bucket", "bucket")


def _lifecycle(ages: str, date: str = "") -> Expiry:
    """The first of the ages, or the date, makes a rule delete."""
    return Expiry(
        "rule",
        f"{ages} {date} filter.object_size_greater_than filter.and.object_size_greater_than",
        prefixes="prefix filter.prefix filter.and.prefix",
        ceilings="filter.object_size_less_than filter.and.object_size_less_than",
        tags="filter.tag filter.and.tags",
        only={ages.split()[0]: POSITIVE} | ({date: ".+"} if date else {}),
        unless={"status": "disabled"},
        parent=_BUCKET,
    )


def _inline_lifecycle(age: str, date: str = "") -> Expiry:
    only = {age: POSITIVE} | ({date: ".+"} if date else {})
    return Expiry(
        "lifecycle_rule", f"{age} {date}", "prefix", "", "tags", only, {"enabled": "false"}
    )


def _object_lock(block: str) -> list[Check]:
    effect = "anyone who may bypass the lock can delete new objects early"
    return [
        Hold(f"{block}.days {block}.years", unset=0),
        Mode(f"{block}.mode", "compliance", "governance", effect),
    ]


def _snapshots(within: str, key: str) -> Retention:
    unit = "retain_rule.interval_unit"
    return Retention("retain_rule.interval", within=within, key=key, unit=unit, zero_is_off=True)


DATA_LOSS: dict[str, list[Check]] = {
    "aws_s3_bucket_lifecycle_configuration": [
        _lifecycle("expiration.days", "expiration.date"),
        _lifecycle(
            "noncurrent_version_expiration.noncurrent_days "
            "noncurrent_version_expiration.newer_noncurrent_versions"
        ),
    ],
    "aws_s3_bucket": [
        _inline_lifecycle("expiration.days", "expiration.date"),
        _inline_lifecycle("noncurrent_version_expiration.days"),
        *_object_lock("object_lock_configuration.rule.default_retention"),
    ],
    "aws_s3control_bucket_lifecycle_configuration": [
        Expiry(
            "rule",
            "expiration.days expiration.date",
            "filter.prefix",
            tags="filter.tags",
            only={"expiration.days": POSITIVE, "expiration.date": ".+"},
            unless={"status": "disabled"},
            parent=Parent("aws_s3control_bucket", "bucket"),
        )
    ],
    "aws_s3_bucket_object_lock_configuration": _object_lock("rule.default_retention"),
    "aws_s3_object aws_s3_bucket_object": [Hold("object_lock_retain_until_date")],
    "aws_backup_vault_lock_configuration": [Hold("min_retention_days", unset=0)],
    "aws_ecr_lifecycle_policy": [
        Expiry(
            "policy.rules",
            "selection.countNumber",
            "selection.tagPrefixList",
            "selection.countType selection.tagStatus selection.tagPatternList",
            only={"action.type": "expire"},
            parent=Parent("aws_ecr_repository", "repository"),
        )
    ],
    "aws_dynamodb_table": [
        Expiry("ttl", choices="attribute_name", only={"enabled": "true"}),
        Retention("point_in_time_recovery.recovery_period_in_days", zero_is_off=True),
    ],
    "aws_dynamodb_table aws_dynamodb_global_table": [Parts("replica.region_name")],
    "aws_keyspaces_table": [lifetime("default_time_to_live")],
    "aws_timestreamwrite_table": [
        Retention("retention_properties.magnetic_store_retention_period_in_days")
    ],
    "aws_cloudwatch_log_group": [lifetime("retention_in_days")],
    "aws_cloudwatch_event_archive": [lifetime("retention_days")],
    "aws_securitylake_data_lake": [
        lifetime("configuration.lifecycle_configuration.expiration.days")
    ],
    """aws_kinesis_stream aws_cloudtrail_event_data_store
    aws_db_instance_automated_backups_replication aws_redshift_snapshot_copy""": [
        Retention("retention_period")
    ],
    "aws_config_retention_configuration aws_prometheus_workspace_configuration": [
        Retention("retention_period_in_days")
    ],
    "aws_kinesis_video_stream": [Retention("data_retention_in_hours")],
    "aws_msk_topic": kafka_retention("configs"),
    "aws_sqs_queue": [Retention("message_retention_seconds")],
    "aws_db_instance aws_rds_cluster aws_docdb_cluster aws_neptune_cluster": [
        Retention("backup_retention_period", zero_is_off=True)
    ],
    "aws_docdbelastic_cluster": [Retention("backup_retention_period")],
    "aws_rds_cluster": [Retention("backtrack_window")],
    "aws_redshift_cluster": [Retention("automated_snapshot_retention_period", zero_is_off=True)],
    "aws_redshift_cluster aws_redshift_cluster_snapshot aws_redshift_snapshot_copy": [
        lifetime("manual_snapshot_retention_period")
    ],
    "aws_redshiftserverless_snapshot": [lifetime("retention_period")],
    "aws_elasticache_replication_group aws_elasticache_cluster aws_memorydb_cluster": [
        Retention("snapshot_retention_limit", zero_is_off=True)
    ],
    "aws_elasticache_serverless_cache": [Retention("snapshot_retention_limit")],
    "aws_fsx_*_file_system": [Retention("automatic_backup_retention_days", zero_is_off=True)],
    "aws_backup_plan": [
        lifetime("lifecycle.delete_after", "rule", "rule_name"),
        lifetime("lifecycle.delete_after", "rule.copy_action", "destination_vault_arn"),
    ],
    "aws_dlm_lifecycle_policy": [
        Retention(
            "retain_rule.count", within="policy_details.schedule", key="name", zero_is_off=True
        ),
        _snapshots("policy_details.schedule", "name"),
        _snapshots("policy_details.schedule.cross_region_copy_rule", "target"),
        Retention("policy_details.retain_interval"),
    ],
    "aws_rbin_rule": [Retention("retention_period.retention_period_value")],
    "aws_secretsmanager_secret": [Parts("replica.region")],
    "aws_db_instance aws_redshift_cluster aws_cloudsearch_domain": [Copies("multi_az", "true")],
    "aws_elasticache_replication_group": [
        Copies("num_cache_clusters"),
        Copies("replicas_per_node_group"),
        Copies("node_group_configuration.replica_count"),
    ],
    "aws_elasticache_cluster": [Copies("num_cache_nodes")],
    "aws_memorydb_cluster": [Copies("num_replicas_per_shard")],
    "aws_neptunegraph_graph": [Copies("replica_count")],
    "aws_dax_cluster": [Copies("replication_factor")],
    "aws_opensearch_domain": [Copies("cluster_config.multi_az_with_standby_enabled", "true")],
    "aws_glue_catalog_table_optimizer": [
        Retention(f"configuration.retention_configuration.iceberg_configuration.{each}")
        for each in ("snapshot_retention_period_in_days", "number_of_snapshots_to_retain")
    ],
    "aws_s3tables_table": [
        Retention(f"maintenance_configuration.iceberg_snapshot_management.settings.{each}")
        for each in ("max_snapshot_age_hours", "min_snapshots_to_keep")
    ],
    "aws_customerprofiles_domain": [Retention("default_expiration_days")],
    "aws_opensearchserverless_lifecycle_policy": [
        lifetime("MinIndexRetention", "policy.Rules", "Resource")
    ],
}
