"""Amazon Web Services: resources that set a whole list of who has access."""

from msgspec.structs import replace

from iacportal.tf.policy.risk.lockouts import Authoritative, DeniesEveryone, Switchover
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.subject import Check


def _policies_of(holder: str, members: str, sort: str, instead: str) -> Authoritative:
    parent = Parent(f"aws_iam_{holder}", f"{holder}_name")
    what = f"all {sort} policies of a {holder}"
    shown = _ROLE_POLICIES[sort] if holder == "role" else ""
    return Authoritative(what, members, parent=parent, shown=shown, instead=instead)


def _whole_policy(path: str, parent: Parent | None = None) -> Authoritative:
    """An object has one resource policy, and a new one silently takes the old one's place."""
    principals = "Principal.AWS Principal.Service Principal.Federated Principal.CanonicalUser"
    return Authoritative(
        "a whole resource policy",
        principals,
        f"{path}.Statement",
        member_pattern=r"\w\S*",  # Not "*", which a topic's default policy has.
        ignored={"Effect": "deny"},
        parent=parent,
        shown=principals,
        ends_with_it=parent is not None,
        one_may_leave=True,
        one_may_change=True,
    )


_HOLDERS = ("role", "user", "group")
_PERMISSION_SET = Parent("aws_ssoadmin_permission_set", "permission_set_arn")
_ROLE_POLICIES = {"inline": "inline_policy.name", "attached": "managed_policy_arns"}
_BUCKET = Parent("aws_s3_bucket", "bucket")
_POLICY_PARENTS = {
    "aws_s3_bucket_policy": _BUCKET,
    "aws_s3control_access_point_policy": Parent("aws_s3_access_point", "access_point_arn"),
    "aws_sqs_queue_policy": Parent("aws_sqs_queue", "queue_url"),
    "aws_sns_topic_policy": Parent("aws_sns_topic", "arn"),
    "aws_kms_key_policy": Parent("aws_kms_key", "key_id"),
    "aws_secretsmanager_secret_policy": Parent("aws_secretsmanager_secret", "secret_arn"),
    "aws_ecr_repository_policy": Parent("aws_ecr_repository", "repository"),
    "aws_efs_file_system_policy": Parent("aws_efs_file_system", "file_system_id"),
    "aws_backup_vault_policy": Parent("aws_backup_vault", "backup_vault_name"),
    "aws_dynamodb_resource_policy": Parent("aws_dynamodb_table", "resource_arn"),
    "aws_kinesis_resource_policy": Parent("aws_kinesis_stream", "resource_arn"),
    "aws_cloudwatch_event_bus_policy": Parent("aws_cloudwatch_event_bus", "event_bus_name"),
    "aws_api_gateway_rest_api_policy": Parent("aws_api_gateway_rest_api", "rest_api_id"),
}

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
        Authoritative("all attached policies of a role", "managed_policy_arns", one_may_leave=True),
        Authoritative(
            "all inline policies of a role",
            "inline_policy.name",
            one_may_leave=True,
            one_may_change=True,
        ),
        replace(_whole_policy("assume_role_policy"), what="the list of all who may assume a role"),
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
    "aws_s3_bucket_acl": [
        Authoritative(
            "a bucket's whole access control list",
            "grantee.id grantee.uri",
            "access_control_policy.grant",
            parent=_BUCKET,
        ),
        Switchover("acl", "|log-delivery-write", "private", "the grants on the bucket"),
    ],
    "aws_s3_bucket": [Authoritative("a bucket's whole access control list", "id uri", "grant")],
    "aws_s3_bucket_ownership_controls": [
        Switchover(
            "rule.object_ownership",
            "objectwriter|bucketownerpreferred",
            "bucketownerenforced",
            "the ACLs of the bucket and its objects",
        )
    ],
    **{
        kind: [_whole_policy("policy", parent), DeniesEveryone(parent)]
        for kind, parent in _POLICY_PARENTS.items()
    },
    "aws_s3_bucket aws_sqs_queue aws_sns_topic aws_secretsmanager_secret aws_kms_key": [
        _whole_policy("policy"),
        DeniesEveryone(),
    ],
    # Without its account in a key's policy, IAM can no longer give anyone the key.
    "aws_kms_key aws_kms_key_policy": [
        replace(
            _whole_policy("policy"),
            what="which accounts may manage a key",
            member_pattern=r"(\d{12})(?::root|\s|$)",
            one_may_leave=False,
            one_may_change=False,
        )
    ],
    "aws_ecr_registry_policy aws_glue_resource_policy": [
        replace(_whole_policy("policy"), even_if_new=True, ends_with_it=True)
    ],
    **{
        f"{domain}_policy": [_whole_policy("access_policies", Parent(domain, "domain_name"))]
        for domain in ("aws_opensearch_domain", "aws_elasticsearch_domain")
    },
    "aws_ssoadmin_permission_set_inline_policy": [
        Authoritative("the one inline policy of a permission set", parent=_PERMISSION_SET)
    ],
    "aws_organizations_organization": [
        Authoritative(
            "the list of all services with trusted access", "aws_service_access_principals"
        )
    ],
    "aws_elasticache_user_group": [
        Authoritative("the whole list of a group's users", "user_ids", one_may_leave=True)
    ],
    "aws_memorydb_acl": [
        Authoritative("the whole list of a cluster's users", "user_names", one_may_leave=True)
    ],
    "aws_route53_records_exclusive": [
        Authoritative(
            "all records of a zone",
            "resource_record_set.name",
            parent=Parent("aws_route53_zone", "zone_id"),
            one_may_leave=True,
            instead="aws_route53_record",
        )
    ],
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
