"""Amazon Web Services: who can reach or use a resource."""

from iacportal.tf.policy.risk.grants import Grant
from iacportal.tf.policy.risk.iam_documents import PolicyDocument
from iacportal.tf.policy.risk.ingress import Ingress
from iacportal.tf.policy.risk.lockouts import Authoritative, DeniesEveryone, Switchover
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.settings import Public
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

PUBLIC: dict[str, list[Check]] = {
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


def _policies_of(holder: str, members: str, sort: str, instead: str) -> Authoritative:
    parent = Parent(f"aws_iam_{holder}", f"{holder}_name")
    return Authoritative(
        f"all {sort} policies of a {holder}", members, parent=parent, instead=instead
    )


_HOLDERS = ("role", "user", "group")
_PERMISSION_SET = Parent("aws_ssoadmin_permission_set", "permission_set_arn")

LOCKOUTS: dict[str, list[Check]] = {
    "aws_iam_policy_attachment": [
        Authoritative(
            "the list of all who hold a policy in the account",
            "users roles groups",
            parent=Parent("aws_iam_policy", "policy_arn"),
            emptied_by_delete=True,
            instead="aws_iam_role_policy_attachment",
        )
    ],
    "aws_iam_role": [
        Authoritative("all attached policies of a role", "managed_policy_arns", one_may_leave=True)
    ],
    "aws_iam_group_membership": [
        Authoritative(
            "the whole list of a group's users",
            "users",
            parent=Parent("aws_iam_group", "group"),
            emptied_by_delete=True,
            one_may_leave=True,
            instead="aws_iam_user_group_membership",
        )
    ],
    **{
        f"aws_iam_{each}_policies_exclusive": [
            _policies_of(each, "policy_names", "inline", f"aws_iam_{each}_policy")
        ]
        for each in _HOLDERS
    },
    **{
        f"aws_iam_{each}_policy_attachments_exclusive": [
            _policies_of(each, "policy_arns", "attached", f"aws_iam_{each}_policy_attachment")
        ]
        for each in _HOLDERS
    },
    "aws_ssoadmin_managed_policy_attachments_exclusive": [
        Authoritative(
            "all managed policies of a permission set",
            "managed_policy_arns",
            parent=_PERMISSION_SET,
        )
    ],
    "aws_ssoadmin_customer_managed_policy_attachments_exclusive": [
        Authoritative(
            "all customer policies of a permission set",
            "customer_managed_policy_reference.name",
            parent=_PERMISSION_SET,
        )
    ],
    "aws_ram_resource_share_associations_exclusive": [
        Authoritative(
            "all principals and resources of a share",
            "principals resource_arns",
            parent=Parent("aws_ram_resource_share", "resource_share_arn"),
            emptied_by_delete=True,
        )
    ],
    "aws_vpc_security_group_rules_exclusive": [
        Authoritative(
            "all rules of a security group",
            "ingress_rule_ids egress_rule_ids",
            parent=Parent("aws_security_group", "security_group_id"),
            one_may_leave=True,
        )
    ],
    "aws_default_security_group": [
        Authoritative(
            "all rules of a VPC's default security group", parent=Parent("aws_vpc", "vpc_id")
        )
    ],
    "aws_default_network_acl": [
        Authoritative(
            "all rules of a VPC's default network ACL",
            parent=Parent("aws_vpc", "default_network_acl_id"),
        )
    ],
    "aws_kms_key_policy": [
        Authoritative("a key's whole policy", parent=Parent("aws_kms_key", "key_id"))
    ],
    "aws_s3_bucket_policy": [DeniesEveryone(Parent("aws_s3_bucket", "bucket"))],
    "aws_sqs_queue_policy": [DeniesEveryone(Parent("aws_sqs_queue", "queue_url"))],
    "aws_ecr_repository_policy": [DeniesEveryone(Parent("aws_ecr_repository", "repository"))],
    "aws_efs_file_system_policy": [DeniesEveryone(Parent("aws_efs_file_system", "file_system_id"))],
    "aws_secretsmanager_secret_policy": [
        DeniesEveryone(Parent("aws_secretsmanager_secret", "secret_arn"))
    ],
    "aws_s3_bucket aws_sqs_queue aws_secretsmanager_secret aws_kms_key": [DeniesEveryone()],
    "aws_lakeformation_data_lake_settings": [
        Authoritative(
            "the list of the data lake's administrators",
            "admins",
            even_if_new=True,
            emptied_by_delete=True,
            one_may_leave=True,
        )
    ],
    "aws_eks_cluster": [
        Switchover(
            "access_config.authentication_mode",
            ".*config_map",
            "api",
            "the entries of the aws-auth ConfigMap",
        )
    ],
}
