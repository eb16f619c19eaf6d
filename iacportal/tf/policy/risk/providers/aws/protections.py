"""Amazon Web Services: settings that protect a resource."""

from iacportal.tf.policy.risk.settings import (
    BACKUPS,
    DELETION,
    ENCRYPTION,
    LOGGING,
    PUBLIC_BLOCK,
    VERSIONING,
    Protection,
    encrypted,
    waiver,
)
from iacportal.tf.policy.risk.subject import Check, paths_within

_BLOCKS = "block_public_acls block_public_policy ignore_public_acls restrict_public_buckets"

PROTECTIONS: dict[str, list[Check]] = {
    "aws_db_instance": [
        encrypted("storage_encrypted", "snapshot_identifier replicate_source_db"),
    ],
    "aws_rds_cluster": [
        encrypted("storage_encrypted", "snapshot_identifier global_cluster_identifier kms_key_id")
    ],
    "aws_docdb_cluster aws_neptune_cluster": [
        encrypted("storage_encrypted", "snapshot_identifier")
    ],
    "aws_db_instance aws_rds_cluster aws_docdb_cluster aws_neptune_cluster": [
        Protection(BACKUPS, "backup_retention_period"),
        waiver(BACKUPS, "skip_final_snapshot"),
    ],
    """aws_db_instance aws_rds_cluster aws_docdb_cluster aws_neptune_cluster aws_qldb_ledger
    aws_rds_global_cluster aws_docdb_global_cluster aws_neptune_global_cluster
    aws_neptunegraph_graph""": [Protection(DELETION, "deletion_protection")],
    "aws_verifiedpermissions_policy_store": [Protection(DELETION, "deletion_protection")],
    "aws_cloudtrail_event_data_store": [Protection(DELETION, "termination_protection_enabled")],
    "aws_emr_cluster": [Protection(DELETION, "termination_protection")],
    "aws_route53domains_domain aws_route53domains_registered_domain": [
        Protection(DELETION, "transfer_lock")
    ],
    "aws_db_instance aws_rds_cluster": [
        Protection(BACKUPS, "delete_automated_backups", off="true")
    ],
    "aws_lightsail_database": [
        Protection(BACKUPS, "backup_retention_enabled"),
        waiver(BACKUPS, "skip_final_snapshot"),
    ],
    """aws_fsx_lustre_file_system aws_fsx_openzfs_file_system aws_fsx_windows_file_system
    aws_fsx_ontap_volume""": [Protection(BACKUPS, "skip_final_backup", off="true")],
    "aws_db_instance aws_rds_cluster aws_docdb_cluster": [
        Protection(LOGGING, "enabled_cloudwatch_logs_exports", itemised=True)
    ],
    "aws_neptune_cluster": [Protection(LOGGING, "enable_cloudwatch_logs_exports", itemised=True)],
    "aws_redshift_cluster": [
        encrypted("encrypted", "snapshot_identifier"),
        Protection(BACKUPS, "automated_snapshot_retention_period"),
        Protection(LOGGING, "logging.enable"),
        waiver(BACKUPS, "skip_final_snapshot"),
    ],
    "aws_dynamodb_table": [
        Protection(ENCRYPTION, "server_side_encryption.enabled"),
        Protection(BACKUPS, "point_in_time_recovery.enabled"),
    ],
    "aws_dynamodb_table aws_dsql_cluster": [Protection(DELETION, "deletion_protection_enabled")],
    "aws_cloudwatch_log_group aws_dynamodb_table_replica": [
        Protection(DELETION, "deletion_protection_enabled", if_offered=True)
    ],
    "aws_dax_cluster": [encrypted("server_side_encryption.enabled")],
    "aws_elasticache_replication_group": [
        encrypted("at_rest_encryption_enabled", "global_replication_group_id"),
        Protection(ENCRYPTION, "transit_encryption_enabled"),
    ],
    "aws_elasticache_replication_group aws_elasticache_cluster aws_memorydb_cluster": [
        Protection(BACKUPS, "snapshot_retention_limit")
    ],
    "aws_memorydb_cluster": [Protection(ENCRYPTION, "tls_enabled")],
    "aws_opensearch_domain aws_elasticsearch_domain": [
        encrypted("encrypt_at_rest.enabled"),
        Protection(ENCRYPTION, "node_to_node_encryption.enabled"),
        Protection(ENCRYPTION, "domain_endpoint_options.enforce_https"),
        Protection(LOGGING, "log_publishing_options.enabled"),
    ],
    "aws_ebs_volume": [encrypted("encrypted", "snapshot_id")],
    "aws_efs_file_system": [encrypted("encrypted")],
    "aws_efs_backup_policy": [Protection(BACKUPS, "backup_policy.status")],
    "aws_fsx_*_file_system": [Protection(BACKUPS, "automatic_backup_retention_days")],
    "aws_ebs_encryption_by_default": [Protection(ENCRYPTION, "enabled")],
    "aws_instance aws_launch_configuration": [
        encrypted("root_block_device.encrypted", only_if_stated=True),
        encrypted("ebs_block_device.encrypted", only_if_stated=True),
    ],
    "aws_launch_template": [Protection(ENCRYPTION, "block_device_mappings.ebs.encrypted")],
    "aws_instance aws_launch_template": [Protection(DELETION, "disable_api_termination")],
    "aws_s3_bucket": [
        Protection(VERSIONING, "versioning.enabled"),
        Protection(LOGGING, "logging.target_bucket"),
        Protection(ENCRYPTION, "server_side_encryption_configuration.rule"),
        Protection(BACKUPS, "replication_configuration.role"),
        waiver(DELETION, "force_destroy"),
    ],
    "aws_s3_access_point": [
        Protection(
            PUBLIC_BLOCK,
            " ".join(paths_within("public_access_block_configuration", _BLOCKS)),
            on_by_default=True,
        )
    ],
    "aws_s3_bucket_versioning": [Protection(VERSIONING, "versioning_configuration.status")],
    "aws_s3_bucket_public_access_block aws_s3_account_public_access_block": [
        Protection(PUBLIC_BLOCK, _BLOCKS, born_on=True)
    ],
    "aws_ecr_repository aws_lightsail_bucket": [waiver(DELETION, "force_delete")],
    "aws_s3_bucket_replication_configuration": [
        Protection(BACKUPS, "rule.destination.bucket", itemised=True),
        Protection(BACKUPS, "rule.status"),
    ],
    "aws_dlm_lifecycle_policy": [Protection(BACKUPS, "state")],
    "aws_s3_object aws_s3_bucket_object": [Protection(DELETION, "object_lock_legal_hold_status")],
    "aws_ebs_snapshot_block_public_access aws_ec2_image_block_public_access": [
        Protection(PUBLIC_BLOCK, "state", off="unblocked")
    ],
    "aws_vpc_block_public_access_options": [
        Protection(PUBLIC_BLOCK, "internet_gateway_block_mode")
    ],
    "aws_backup_plan": [
        Protection(BACKUPS, "rule.copy_action.destination_vault_arn", itemised=True)
    ],
    """aws_backup_vault aws_s3_directory_bucket aws_s3tables_table_bucket aws_route53_zone
    aws_s3vectors_vector_bucket aws_ecrpublic_repository aws_athena_database""": [
        waiver(DELETION, "force_destroy")
    ],
    "aws_secretsmanager_secret": [Protection(DELETION, "recovery_window_in_days")],
    "aws_kms_key": [Protection(ENCRYPTION, "is_enabled")],
    "aws_sqs_queue": [
        Protection(ENCRYPTION, "kms_master_key_id sqs_managed_sse_enabled", any_of=True)
    ],
    "aws_sns_topic": [Protection(ENCRYPTION, "kms_master_key_id")],
    "aws_kinesis_stream": [Protection(ENCRYPTION, "encryption_type")],
    "aws_ssm_parameter": [Protection(ENCRYPTION, "type", off="string(list)?")],
    "aws_msk_cluster": [
        Protection(ENCRYPTION, "encryption_info.encryption_in_transit.client_broker", ".*plaintext")
    ],
    "aws_cloudwatch_log_group aws_cloudtrail": [Protection(ENCRYPTION, "kms_key_id")],
    "aws_cloudtrail": [
        Protection(LOGGING, "enable_logging"),
        Protection(LOGGING, "is_multi_region_trail"),
        Protection(LOGGING, "enable_log_file_validation"),
    ],
    "aws_config_configuration_recorder_status": [Protection(LOGGING, "is_enabled")],
    "aws_guardduty_detector": [Protection(LOGGING, "enable")],
    "aws_eks_cluster": [
        Protection(LOGGING, "enabled_cluster_log_types", itemised=True),
        Protection(ENCRYPTION, "encryption_config.resources"),
        Protection(DELETION, "deletion_protection"),
    ],
    "aws_lb aws_alb": [Protection(DELETION, "enable_deletion_protection")],
    "aws_lb aws_alb aws_elb": [Protection(LOGGING, "access_logs.enabled")],
    "aws_cloudfront_distribution": [Protection(LOGGING, "logging_config.bucket")],
    "aws_api_gateway_stage aws_apigatewayv2_stage": [
        Protection(LOGGING, "access_log_settings.destination_arn")
    ],
    "aws_cognito_user_pool": [Protection(DELETION, "deletion_protection", off="|inactive")],
    "aws_networkfirewall_firewall": [Protection(DELETION, "delete_protection")],
}
