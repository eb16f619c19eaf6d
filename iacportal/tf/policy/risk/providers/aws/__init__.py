"""Amazon Web Services."""

from iacportal.tf.policy.risk.knowledge import Guard, Tables
from iacportal.tf.policy.risk.providers.aws.access import GRANTS, INGRESS, PUBLIC
from iacportal.tf.policy.risk.providers.aws.data_loss import DATA_LOSS
from iacportal.tf.policy.risk.providers.aws.lockouts import LOCKOUTS
from iacportal.tf.policy.risk.providers.aws.protections import PROTECTIONS
from iacportal.tf.policy.risk.settings import (
    BACKUPS,
    DELETION,
    ENCRYPTION,
    LOGGING,
    PUBLIC_BLOCK,
    VERSIONING,
)

# Types and paths that only older versions of the provider have.
OLDER_VERSIONS = """aws_db_security_group aws_redshift_security_group
    aws_redshift_cluster.logging.enable"""

_CRITICAL = {
    "database": """aws_db_instance aws_rds_cluster aws_rds_cluster_instance aws_rds_global_cluster
        aws_dynamodb_table aws_dynamodb_global_table aws_dynamodb_table_replica aws_docdb_cluster
        aws_docdb_cluster_instance aws_docdb_global_cluster aws_docdbelastic_cluster
        aws_neptune_cluster aws_neptune_cluster_instance aws_redshift_cluster aws_dsql_cluster
        aws_redshiftserverless_namespace aws_elasticache_cluster aws_elasticache_replication_group
        aws_elasticache_serverless_cache aws_memorydb_cluster aws_elasticsearch_domain
        aws_opensearch_domain aws_opensearchserverless_collection aws_keyspaces_keyspace
        aws_keyspaces_table aws_timestreamwrite_database aws_timestreamwrite_table aws_qldb_ledger
        aws_timestreaminfluxdb_db_instance aws_lightsail_database aws_glue_catalog_database
        aws_athena_database aws_dax_cluster aws_s3tables_table aws_timestreaminfluxdb_db_cluster
        aws_neptune_global_cluster aws_neptunegraph_graph aws_memorydb_multi_region_cluster
        aws_kendra_index aws_cloudsearch_domain aws_s3vectors_index aws_sagemaker_feature_group
        aws_cloudfront_key_value_store aws_verifiedpermissions_policy_store""",
    "disk": """aws_ebs_volume aws_efs_file_system aws_fsx_*_file_system aws_fsx_*_volume
        aws_lightsail_disk aws_storagegateway_*_iscsi_volume""",
    "bucket": """aws_s3_bucket aws_s3_directory_bucket aws_s3control_bucket aws_glacier_vault
        aws_s3tables_table_bucket aws_lightsail_bucket aws_s3vectors_vector_bucket""",
    "stream": """aws_kinesis_stream aws_kinesis_video_stream aws_kinesis_firehose_delivery_stream
        aws_msk_cluster aws_msk_serverless_cluster aws_msk_topic aws_mq_broker
        aws_cloudwatch_event_archive""",
    "queue": "aws_sqs_queue",
    "topic": "aws_sns_topic aws_cloudwatch_event_bus",
    "subscription": "aws_sns_topic_subscription",
    "backup": """aws_backup_vault aws_db_snapshot aws_db_cluster_snapshot aws_ebs_snapshot
        aws_ebs_snapshot_copy aws_backup_logically_air_gapped_vault aws_docdb_cluster_snapshot
        aws_neptune_cluster_snapshot aws_redshift_cluster_snapshot aws_db_snapshot_copy
        aws_rds_cluster_snapshot_copy aws_redshiftserverless_snapshot aws_memorydb_snapshot
        aws_fsx_backup aws_fsx_openzfs_snapshot aws_ami_from_instance""",
    "log store": """aws_cloudwatch_log_group aws_cloudtrail_event_data_store
        aws_prometheus_workspace aws_securitylake_data_lake""",
    "address": """aws_eip aws_lightsail_static_ip aws_globalaccelerator_accelerator aws_lb aws_alb
        aws_elb aws_cloudfront_distribution""",
    "DNS entry": """aws_route53_zone aws_route53_record aws_route53domains_registered_domain
        aws_route53domains_domain aws_route53_delegation_set aws_route53_resolver_endpoint
        aws_service_discovery_*_dns_namespace""",
    "network": """aws_vpc aws_subnet aws_nat_gateway aws_internet_gateway aws_vpn_gateway
        aws_vpn_connection aws_vpc_peering_connection aws_ec2_transit_gateway aws_dx_connection
        aws_ec2_transit_gateway_vpc_attachment aws_dx_gateway aws_ec2_client_vpn_endpoint
        aws_networkfirewall_firewall""",
    "forwarding rule": """aws_lb_listener aws_alb_listener aws_globalaccelerator_listener
        aws_route53_resolver_rule""",
    "instance": """aws_instance aws_spot_instance_request aws_lightsail_instance
        aws_autoscaling_group aws_eks_node_group aws_sagemaker_notebook_instance
        aws_workspaces_workspace aws_elastic_beanstalk_environment""",
    "cluster": "aws_eks_cluster aws_ecs_cluster aws_emr_cluster",
    "identity": """aws_iam_user aws_iam_role aws_iam_group aws_iam_openid_connect_provider
        aws_iam_saml_provider aws_iam_access_key aws_cognito_user_pool aws_cognito_identity_pool
        aws_identitystore_user aws_identitystore_group aws_directory_service_directory""",
    "key": """aws_kms_key aws_kms_external_key aws_kms_replica_key aws_kms_replica_external_key
        aws_cloudhsm_v2_cluster aws_cloudhsm_v2_hsm aws_key_pair aws_kms_custom_key_store
        aws_paymentcryptography_key""",
    "certificate authority": "aws_acmpca_certificate_authority",
    "secret": "aws_secretsmanager_secret aws_secretsmanager_secret_version aws_ssm_parameter",
    "registry": """aws_ecr_repository aws_ecrpublic_repository aws_codeartifact_domain
        aws_codeartifact_repository""",
    "repository": "aws_codecommit_repository",
    "resource container": "aws_organizations_account aws_cloudformation_stack",
}

_GUARDS = {
    "aws_s3_bucket_public_access_block": Guard(PUBLIC_BLOCK, "bucket"),
    """aws_s3_account_public_access_block aws_ebs_snapshot_block_public_access
    aws_vpc_block_public_access_options""": Guard(PUBLIC_BLOCK),
    "aws_s3_bucket_server_side_encryption_configuration": Guard(ENCRYPTION, "bucket"),
    "aws_ebs_encryption_by_default": Guard(ENCRYPTION),
    "aws_s3_bucket_versioning": Guard(VERSIONING, "bucket"),
    "aws_s3_bucket_object_lock_configuration": Guard(DELETION, "bucket"),
    "aws_backup_vault_lock_configuration": Guard(DELETION, "backup_vault_name"),
    "aws_glacier_vault_lock": Guard(DELETION, "vault_name"),
    "aws_redshift_snapshot_copy": Guard(BACKUPS, "cluster_identifier"),
    "aws_s3_bucket_replication_configuration": Guard(BACKUPS, "bucket"),
    "aws_efs_replication_configuration": Guard(BACKUPS, "source_file_system_id"),
    "aws_efs_backup_policy": Guard(BACKUPS, "file_system_id"),
    """aws_backup_plan aws_backup_selection aws_dlm_lifecycle_policy aws_rbin_rule
    aws_db_instance_automated_backups_replication""": Guard(BACKUPS),
    "aws_s3_bucket_logging": Guard(LOGGING, "bucket"),
    "aws_flow_log": Guard(LOGGING, "vpc_id subnet_id"),
    "aws_redshift_logging": Guard(LOGGING, "cluster_identifier"),
    """aws_cloudtrail aws_config_configuration_recorder aws_config_configuration_recorder_status
    aws_guardduty_detector aws_route53_query_log aws_wafv2_web_acl_logging_configuration
    aws_networkfirewall_logging_configuration""": Guard(LOGGING),
}

TABLES = Tables(
    critical=_CRITICAL,
    checks=[INGRESS, GRANTS, PUBLIC, LOCKOUTS, PROTECTIONS, DATA_LOSS],
    guards=_GUARDS,
    sizes={
        """aws_instance aws_spot_instance_request aws_launch_template aws_launch_configuration
        aws_sagemaker_notebook_instance""": "instance_type",
        "aws_eks_node_group": "instance_types",
        "aws_autoscaling_group": "mixed_instances_policy.launch_template.override.instance_type",
        """aws_db_instance aws_rds_cluster_instance aws_docdb_cluster_instance
        aws_neptune_cluster_instance""": "instance_class",
        """aws_elasticache_cluster aws_elasticache_replication_group aws_memorydb_cluster
        aws_redshift_cluster aws_dax_cluster""": "node_type",
        "aws_opensearch_domain aws_elasticsearch_domain": "cluster_config.instance_type",
        "aws_msk_cluster": "broker_node_group_info.instance_type",
        "aws_mq_broker": "host_instance_type",
    },
    tags="tags tags_all",
    regions="region availability_zone",
    renewed="aws_secretsmanager_secret_version",
)
