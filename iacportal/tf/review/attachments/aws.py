"""AWS resources that write into an attribute of another."""

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.review.attachments import aws_buckets, aws_networks
from iacportal.tf.review.attachments.links import Find, Link, entry, value, values_at

_GROUP = "autoscaling_group_name=name|id"
_POLICY = value("policy")
_MANAGED = ("aws_iam_role", "managed_policy_arns")
_TAGGERS = (
    ("aws_ec2_tag", "resource_id=id"),
    ("aws_ecs_tag aws_dynamodb_tag aws_transfer_tag", "resource_arn=arn"),
)


def _sources(child: Json, _: object) -> list[Json]:
    targets = [*values_at(child, "lb_target_group_arn"), *values_at(child, "elb")]
    return [{"identifier": each} for each in targets]


def _unless_blank(policy: Json) -> list[Json]:
    """A role without inline policies may have one empty block."""
    return [policy] if values_at(policy, "name") else []


def _replica(child: Json, _: object) -> list[Json]:
    return [{"region_name": region} for region in str(child.get("arn")).split(":")[3:4]]


def _balancer_of_rule(child: Json, find: Find) -> list[Json]:
    listeners = find("aws_lb_listener", "arn", child.get("listener_arn"))
    return [each.get("load_balancer_arn") for each in listeners]


# fmt: off
LINKS = (
    *aws_buckets.LINKS,
    *aws_networks.LINKS,

    Link(*_MANAGED, "aws_iam_role_policy_attachment", "role=name|id", value("policy_arn")),
    Link(*_MANAGED, "aws_iam_policy_attachment", "roles=name|id", value("policy_arn")),
    Link(*_MANAGED, "aws_iam_role_policy_attachments_exclusive", "role_name=name|id",
         value("policy_arns"), is_whole=True),
    Link("aws_iam_role", "inline_policy", "aws_iam_role_policy", "role=name|id",
         entry("name policy"), key="name", split=_unless_blank),

    Link("aws_sqs_queue", "policy", "aws_sqs_queue_policy", "queue_url=url|id", _POLICY,
         is_whole=True),
    *(Link("aws_sqs_queue", name, f"aws_sqs_queue_{name}", "queue_url=url|id", value(name),
           is_whole=True) for name in ("redrive_policy", "redrive_allow_policy")),
    Link("aws_sns_topic", "policy", "aws_sns_topic_policy", "arn=arn|id", _POLICY, is_whole=True),
    Link("aws_kms_key aws_kms_external_key aws_kms_replica_key", "policy", "aws_kms_key_policy",
         "key_id=id|key_id|arn", _POLICY, is_whole=True),
    Link("aws_secretsmanager_secret", "policy", "aws_secretsmanager_secret_policy",
         "secret_arn=arn|id", _POLICY, is_whole=True),
    Link("aws_api_gateway_rest_api", "policy", "aws_api_gateway_rest_api_policy", "rest_api_id=id",
         _POLICY, is_whole=True),
    *(Link(f"aws_{service}_domain", "access_policies", f"aws_{service}_domain_policy",
           "domain_name=domain_name", value("access_policies"), is_whole=True)
      for service in ("opensearch", "elasticsearch")),

    Link("aws_autoscaling_group", "target_group_arns", "aws_autoscaling_attachment", _GROUP,
         value("lb_target_group_arn")),
    Link("aws_autoscaling_group", "load_balancers", "aws_autoscaling_attachment", _GROUP,
         value("elb")),
    Link("aws_autoscaling_group", "traffic_source", "aws_autoscaling_attachment", _GROUP, _sources),
    Link("aws_autoscaling_group", "traffic_source", "aws_autoscaling_traffic_source_attachment",
         _GROUP, value("traffic_source")),
    *(Link("aws_autoscaling_group", name, "aws_autoscaling_traffic_source_attachment", _GROUP,
           value("traffic_source.identifier")) for name in ("target_group_arns", "load_balancers")),
    Link("aws_autoscaling_group", "tag", "aws_autoscaling_group_tag", _GROUP, value("tag"),
         key="key"),
    *(Link("aws_lb_target_group", "load_balancer_arns", child, f"{block}.{path}=arn|id", claims)
      for child, block, claims in (
          ("aws_lb_listener", "default_action", value("load_balancer_arn")),
          ("aws_lb_listener_rule", "action", _balancer_of_rule))
      for path in ("target_group_arn", "forward.target_group.arn")),
    Link("aws_acm_certificate", "status", "aws_acm_certificate_validation",
         "certificate_arn=arn|id", lambda *_: ["ISSUED"], is_whole=True,
         follows="not_before not_after renewal_eligibility"),
    Link("aws_acmpca_certificate_authority", "certificate",
         "aws_acmpca_certificate_authority_certificate", "certificate_authority_arn=arn|id",
         value("certificate"), is_whole=True,
         follows="certificate_chain not_before not_after serial"),
    Link("aws_api_gateway_stage", "web_acl_arn", "aws_wafv2_web_acl_association",
         "resource_arn=arn", value("web_acl_arn"), is_whole=True),
    *(Link("aws_cognito_user_pool", name, "aws_cognito_user_pool_domain", "user_pool_id=id",
           value("domain"), is_whole=True) for name in ("domain", "custom_domain")),
    Link("aws_s3_access_point", "policy", "aws_s3control_access_point_policy",
         "access_point_arn=arn", _POLICY, is_whole=True, follows="has_public_access_policy"),
    Link("aws_elb", "instances", "aws_elb_attachment", "elb=name|id", value("instance")),
    Link("aws_instance", "ebs_block_device", "aws_volume_attachment", "instance_id=id",
         entry("device_name volume_id"), key="device_name"),
    *(Link("aws_*", name, children, join, entry("key value"), key="key")
      for name in ("tags", "tags_all") for children, join in _TAGGERS),

    Link("aws_rds_cluster", "iam_roles", "aws_rds_cluster_role_association",
         "db_cluster_identifier=cluster_identifier|id", value("role_arn")),
    *(Link(f"aws_{service}_cluster", "cluster_members", f"aws_{service}_cluster_instance",
           "cluster_identifier=cluster_identifier|id", value("identifier"))
      for service in ("rds", "docdb", "neptune")),
    Link("aws_db_instance", "replicas", "aws_db_instance", "replicate_source_db=identifier|arn",
         lambda child, _: [*values_at(child, "identifier"), *values_at(child, "arn")]),
    Link("aws_rds_global_cluster", "global_cluster_members", "aws_rds_cluster",
         "global_cluster_identifier=id", entry("db_cluster_arn=arn")),
    Link("aws_redshift_cluster", "iam_roles", "aws_redshift_cluster_iam_roles",
         "cluster_identifier=cluster_identifier|id", value("iam_role_arns"), is_whole=True),
    Link("aws_elasticache_user_group", "user_ids", "aws_elasticache_user_group_association",
         "user_group_id=user_group_id|id", value("user_id")),
    Link("aws_dynamodb_table", "replica", "aws_dynamodb_table_replica", "global_table_arn=arn",
         _replica, key="region_name"),
    *(Link("aws_organizations_organization", name, "aws_organizations_account", "", entry("id"),
           key="id") for name in ("accounts", "non_master_accounts")),
    Link("aws_organizations_organizational_unit", "accounts", "aws_organizations_account",
         "parent_id=id", entry("id"), key="id"),
)
# fmt: on
