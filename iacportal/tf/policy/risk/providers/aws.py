"""Amazon Web Services."""

from iacportal.tf.policy.risk.grants import Grant
from iacportal.tf.policy.risk.iam_documents import PolicyDocument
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
    encrypted,
    waiver,
)
from iacportal.tf.policy.risk.subject import Check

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
        aws_athena_database aws_dax_cluster aws_s3tables_table""",
    "disk": """aws_ebs_volume aws_efs_file_system aws_fsx_*_file_system aws_fsx_*_volume
        aws_lightsail_disk""",
    "bucket": """aws_s3_bucket aws_s3_directory_bucket aws_s3control_bucket aws_glacier_vault
        aws_s3tables_table_bucket aws_lightsail_bucket""",
    "stream": "aws_kinesis_stream aws_msk_cluster aws_mq_broker",
    "backup": """aws_backup_vault aws_db_snapshot aws_db_cluster_snapshot aws_ebs_snapshot
        aws_ebs_snapshot_copy""",
    "log store": "aws_cloudwatch_log_group aws_cloudtrail_event_data_store",
    "address": """aws_eip aws_lightsail_static_ip aws_globalaccelerator_accelerator aws_lb aws_alb
        aws_elb aws_cloudfront_distribution""",
    "DNS entry": """aws_route53_zone aws_route53_record aws_route53domains_registered_domain
        aws_route53domains_domain aws_route53_delegation_set aws_route53_resolver_endpoint
        aws_service_discovery_*_dns_namespace""",
    "network": """aws_vpc aws_subnet aws_nat_gateway aws_internet_gateway aws_vpn_gateway
        aws_vpn_connection aws_vpc_peering_connection aws_ec2_transit_gateway aws_dx_connection
        aws_ec2_transit_gateway_vpc_attachment aws_dx_gateway aws_ec2_client_vpn_endpoint
        aws_networkfirewall_firewall""",
    "instance": """aws_instance aws_spot_instance_request aws_lightsail_instance
        aws_autoscaling_group aws_eks_node_group aws_sagemaker_notebook_instance
        aws_workspaces_workspace aws_elastic_beanstalk_environment""",
    "cluster": "aws_eks_cluster aws_ecs_cluster aws_emr_cluster",
    "identity": """aws_iam_user aws_iam_role aws_iam_group aws_iam_openid_connect_provider
        aws_iam_saml_provider aws_iam_access_key aws_cognito_user_pool aws_cognito_identity_pool
        aws_identitystore_user aws_identitystore_group aws_directory_service_directory""",
    "key": """aws_kms_key aws_kms_external_key aws_kms_replica_key aws_kms_replica_external_key
        aws_cloudhsm_v2_cluster aws_acmpca_certificate_authority aws_key_pair""",
    "secret": "aws_secretsmanager_secret aws_ssm_parameter",
    "registry": """aws_ecr_repository aws_ecrpublic_repository aws_codeartifact_domain
        aws_codeartifact_repository""",
    "repository": "aws_codecommit_repository",
    "resource container": "aws_organizations_account aws_cloudformation_stack",
}

_PORTS = "from_port to_port"
_PUBLIC_ACL = "public-read|public-read-write|authenticated-read"
_PUBLIC_GROUP = ".*/(AllUsers|AuthenticatedUsers)"
_OWNERS = r".*:aws:policy/(AdministratorAccess|PowerUserAccess|IAMFullAccess)"
_BLOCKS = "block_public_acls block_public_policy ignore_public_acls restrict_public_buckets"


def _acl_rules(within: str, action: str, *, on_create: bool = True) -> Ingress:
    unless = {action: "deny"} if within else {action: "deny", "egress": "true"}
    return Ingress(
        "cidr_block ipv6_cidr_block",
        within,
        protocol="protocol",
        port_range=_PORTS,
        unless=unless,
        stateless=True,
        on_create=on_create,
    )


_INGRESS: dict[str, list[Check]] = {
    "aws_security_group aws_default_security_group": [
        Ingress("cidr_blocks ipv6_cidr_blocks", "ingress", protocol="protocol", port_range=_PORTS)
    ],
    "aws_security_group_rule": [
        Ingress(
            "cidr_blocks ipv6_cidr_blocks",
            protocol="protocol",
            port_range=_PORTS,
            unless={"type": "egress"},
        )
    ],
    "aws_vpc_security_group_ingress_rule": [
        Ingress("cidr_ipv4 cidr_ipv6", protocol="ip_protocol", port_range=_PORTS)
    ],
    "aws_network_acl": [_acl_rules("ingress", "action")],
    # Every VPC is born with this one, open to all.
    "aws_default_network_acl": [_acl_rules("ingress", "action", on_create=False)],
    "aws_network_acl_rule": [_acl_rules("", "rule_action")],
    "aws_lightsail_instance_public_ports": [
        Ingress("cidrs ipv6_cidrs", "port_info", protocol="protocol", port_range=_PORTS)
    ],
    "aws_db_security_group aws_redshift_security_group": [Ingress("cidr", "ingress")],
    "aws_eks_cluster": [
        Ingress(
            "public_access_cidrs",
            "vpc_config",
            serves_https=True,
            unless={"endpoint_public_access": "false"},
        )
    ],
}

_ACCESS: dict[str, list[Check]] = {
    """aws_iam_policy aws_iam_role_policy aws_iam_user_policy aws_iam_group_policy aws_s3_bucket
    aws_s3_bucket_policy aws_s3_access_point aws_s3control_access_point_policy aws_sqs_queue
    aws_sqs_queue_policy aws_sns_topic aws_sns_topic_policy aws_ecr_repository_policy
    aws_ecr_registry_policy aws_secretsmanager_secret aws_secretsmanager_secret_policy
    aws_efs_file_system_policy aws_backup_vault_policy aws_dynamodb_resource_policy
    aws_kinesis_resource_policy aws_cloudwatch_event_bus_policy aws_glue_resource_policy
    aws_iot_policy""": [PolicyDocument()],
    "aws_kms_key aws_kms_key_policy aws_kms_external_key aws_kms_replica_key": [
        PolicyDocument(trusts_account=True)
    ],
    """aws_opensearch_domain aws_opensearch_domain_policy aws_elasticsearch_domain
    aws_elasticsearch_domain_policy""": [PolicyDocument("access_policies")],
    """aws_cloudwatch_log_resource_policy aws_codeartifact_domain_permissions_policy
    aws_codeartifact_repository_permissions_policy""": [PolicyDocument("policy_document")],
    "aws_glacier_vault": [PolicyDocument("access_policy")],
    "aws_ssoadmin_permission_set_inline_policy": [PolicyDocument("inline_policy")],
    "aws_iam_role": [
        PolicyDocument("assume_role_policy"),
        PolicyDocument("inline_policy.policy"),
        Grant("managed_policy_arns", owners=_OWNERS),
    ],
    "aws_iam_role_policy_attachment": [Grant("policy_arn", "role", _OWNERS)],
    "aws_iam_user_policy_attachment": [Grant("policy_arn", "user", _OWNERS)],
    "aws_iam_group_policy_attachment": [Grant("policy_arn", "group", _OWNERS)],
    "aws_iam_policy_attachment": [Grant("policy_arn", "users roles groups", _OWNERS)],
    "aws_iam_*_policy_attachments_exclusive": [Grant("policy_arns", owners=_OWNERS)],
    "aws_ssoadmin_managed_policy_attachment": [
        Grant("managed_policy_arn", "permission_set_arn", _OWNERS)
    ],
    "aws_eks_access_policy_association": [
        Grant("policy_arn", "principal_arn", ".*/AmazonEKSClusterAdminPolicy")
    ],
    "aws_lambda_permission": [
        Grant(
            members="principal",
            public=r"\*",
            unless={"source_arn": ".+", "source_account": ".+", "principal_org_id": ".+"},
        )
    ],
    "aws_lambda_layer_version_permission": [
        Grant(members="principal", public=r"\*", unless={"organization_id": ".+"})
    ],
}

_PUBLIC: dict[str, list[Check]] = {
    """aws_db_instance aws_rds_cluster_instance aws_redshift_cluster aws_neptune_cluster_instance
    aws_redshiftserverless_workgroup aws_dms_replication_instance aws_mq_broker
    aws_lightsail_database aws_timestreaminfluxdb_db_instance""": [Public("publicly_accessible")],
    "aws_s3_bucket aws_s3_bucket_acl aws_s3_object aws_s3_bucket_object": [
        Public("acl", _PUBLIC_ACL)
    ],
    "aws_s3_bucket": [Public("grant.uri", _PUBLIC_GROUP)],
    "aws_s3_bucket_acl": [Public("access_control_policy.grant.grantee.uri", _PUBLIC_GROUP)],
    "aws_db_snapshot aws_db_cluster_snapshot": [Public("shared_accounts", "all")],
    "aws_ami_launch_permission": [Public("group", "all")],
    "aws_lambda_function_url": [Public("authorization_type", "none")],
    "aws_eks_cluster": [Public("vpc_config.endpoint_public_access", on_create=False)],
    "aws_lb aws_alb aws_elb": [Public("internal", "false", on_create=False)],
    "aws_msk_cluster": [
        Public("broker_node_group_info.connectivity_info.public_access.type", "service_provided.*")
    ],
}

_PROTECTIONS: dict[str, list[Check]] = {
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
    aws_rds_global_cluster aws_docdb_global_cluster""": [
        Protection(DELETION, "deletion_protection")
    ],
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
    "aws_s3_bucket_versioning": [Protection(VERSIONING, "versioning_configuration.status")],
    "aws_s3_bucket_public_access_block aws_s3_account_public_access_block": [
        Protection(PUBLIC_BLOCK, _BLOCKS, born_on=True)
    ],
    "aws_ecr_repository": [waiver(DELETION, "force_delete")],
    "aws_backup_vault": [waiver(DELETION, "force_destroy")],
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

_GUARDS = {
    "aws_s3_bucket_public_access_block": Guard(PUBLIC_BLOCK, "bucket"),
    "aws_s3_account_public_access_block aws_ebs_snapshot_block_public_access": Guard(PUBLIC_BLOCK),
    "aws_s3_bucket_server_side_encryption_configuration": Guard(ENCRYPTION, "bucket"),
    "aws_ebs_encryption_by_default": Guard(ENCRYPTION),
    "aws_s3_bucket_versioning": Guard(VERSIONING, "bucket"),
    "aws_s3_bucket_object_lock_configuration": Guard(DELETION, "bucket"),
    "aws_backup_vault_lock_configuration": Guard(DELETION, "backup_vault_name"),
    "aws_s3_bucket_replication_configuration": Guard(BACKUPS, "bucket"),
    "aws_efs_backup_policy": Guard(BACKUPS, "file_system_id"),
    """aws_backup_plan aws_backup_selection aws_dlm_lifecycle_policy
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
    checks=[_INGRESS, _ACCESS, _PUBLIC, _PROTECTIONS],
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
)
