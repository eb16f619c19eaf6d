"""Amazon Web Services: who can reach or use a resource."""

from iacportal.tf.policy.risk.grants import Grant
from iacportal.tf.policy.risk.iam_documents import PolicyDocument
from iacportal.tf.policy.risk.ingress import Ingress
from iacportal.tf.policy.risk.settings import Public, opened
from iacportal.tf.policy.risk.subject import Check

_PORTS = "from_port to_port"
_PUBLIC_ACL = "public-read|public-read-write|authenticated-read"
_PUBLIC_GROUP = ".*/(AllUsers|AuthenticatedUsers)"
_OWNERS = r".*:aws:policy/(AdministratorAccess|PowerUserAccess|IAMFullAccess)"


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


INGRESS: dict[str, list[Check]] = {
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

GRANTS: dict[str, list[Check]] = {
    """aws_iam_policy aws_iam_role_policy aws_iam_user_policy aws_iam_group_policy aws_s3_bucket
    aws_s3_bucket_policy aws_s3_access_point aws_s3control_access_point_policy aws_sqs_queue
    aws_sqs_queue_policy aws_sns_topic aws_sns_topic_policy aws_ecr_repository_policy
    aws_ecr_registry_policy aws_secretsmanager_secret aws_secretsmanager_secret_policy
    aws_efs_file_system_policy aws_backup_vault_policy aws_dynamodb_resource_policy
    aws_kinesis_resource_policy aws_cloudwatch_event_bus_policy aws_glue_resource_policy
    aws_iot_policy aws_s3control_bucket_policy aws_s3vectors_vector_bucket_policy
    aws_msk_cluster_policy aws_codebuild_resource_policy aws_redshift_resource_policy
    aws_redshiftserverless_resource_policy aws_acmpca_policy aws_ses_identity_policy
    aws_sesv2_email_identity_policy""": [PolicyDocument()],
    "aws_kms_key aws_kms_key_policy aws_kms_external_key aws_kms_replica_key": [
        PolicyDocument(trusts_account=True)
    ],
    """aws_opensearch_domain aws_opensearch_domain_policy aws_elasticsearch_domain
    aws_elasticsearch_domain_policy""": [PolicyDocument("access_policies")],
    """aws_cloudwatch_log_resource_policy aws_codeartifact_domain_permissions_policy
    aws_codeartifact_repository_permissions_policy""": [PolicyDocument("policy_document")],
    "aws_glacier_vault aws_cloudwatch_log_destination_policy": [PolicyDocument("access_policy")],
    "aws_s3tables_table_policy aws_s3tables_table_bucket_policy": [
        PolicyDocument("resource_policy")
    ],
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

PUBLIC: dict[str, list[Check]] = {
    """aws_db_instance aws_rds_cluster_instance aws_redshift_cluster aws_neptune_cluster_instance
    aws_redshiftserverless_workgroup aws_dms_replication_instance aws_mq_broker
    aws_lightsail_database aws_timestreaminfluxdb_db_instance aws_timestreaminfluxdb_db_cluster
    aws_rds_shard_group aws_m2_environment""": [Public("publicly_accessible")],
    "aws_s3_bucket aws_s3_bucket_acl aws_s3_object aws_s3_bucket_object": [
        Public("acl", _PUBLIC_ACL)
    ],
    "aws_s3_bucket": [Public("grant.uri", _PUBLIC_GROUP)],
    "aws_s3_bucket_acl": [Public("access_control_policy.grant.grantee.uri", _PUBLIC_GROUP)],
    "aws_db_snapshot aws_db_cluster_snapshot aws_db_snapshot_copy aws_rds_cluster_snapshot_copy": [
        Public("shared_accounts", "all")
    ],
    "aws_ami_launch_permission": [Public("group", "all")],
    "aws_lambda_function_url": [Public("authorization_type", "none")],
    "aws_eks_cluster": [Public("vpc_config.endpoint_public_access", on_create=False)],
    "aws_lb aws_alb aws_elb": [Public("internal", "false", on_create=False)],
    "aws_msk_cluster": [
        Public("broker_node_group_info.connectivity_info.public_access.type", "service_provided.*")
    ],
    "aws_neptunegraph_graph": [Public("public_connectivity")],
    "aws_ssm_document": [Public("permissions.account_ids", "all")],
    "aws_opensearch_domain": [Public("advanced_security_options.anonymous_auth_enabled")],
    "aws_cognito_identity_pool": [Public("allow_unauthenticated_identities", on_create=False)],
    "aws_apprunner_service": [
        Public(
            "network_configuration.ingress_configuration.is_publicly_accessible", on_create=False
        )
    ],
    "aws_api_gateway_rest_api": [opened("endpoint_configuration.types", "regional|edge")],
    "aws_api_gateway_method": [Public("authorization", "none", on_create=False)],
    "aws_apigatewayv2_route": [opened("authorization_type", "none")],
    "aws_transfer_server": [Public("endpoint_type", "public", on_create=False)],
}
