"""Google Cloud: who can reach or use a resource."""

from iacportal.tf.policy.risk.grants import Grant
from iacportal.tf.policy.risk.ingress import Ingress
from iacportal.tf.policy.risk.lockouts import Authoritative, Switchover
from iacportal.tf.policy.risk.parents import IamParent, Parent
from iacportal.tf.policy.risk.settings import Public, opened
from iacportal.tf.policy.risk.subject import Check

_OWNERS = (
    r"roles/(owner|editor|admin|iam\.securityAdmin"
    r"|resourcemanager\.(organizationAdmin|folderAdmin|folderIamAdmin|projectIamAdmin))"
)
_PUBLIC = "allUsers|allAuthenticatedUsers"
_SCOPE = "project folder org_id bucket dataset_id"
_DATASET_MEMBERS = "special_group iam_member"
_ACCESS_POLICY = Parent("google_access_context_manager_access_policy", "parent")


def _policy_rules(within: str, ports_block: str) -> Ingress:
    return Ingress(
        "match.src_ip_ranges",
        within,
        ports_within=f"match.{ports_block}",
        protocol="ip_protocol",
        ports="ports",
        only={"action": "allow"},
        unless={"direction": "egress", "disabled": "true"},
    )


def _control_plane(block: str) -> Ingress:
    sources = f"{block}.cidr_blocks.cidr_block"
    return Ingress(sources, serves_https=True, open_unless=block, on_create=False)


INGRESS: dict[str, list[Check]] = {
    "google_compute_firewall": [
        Ingress(
            "source_ranges",
            ports_within="allow",
            protocol="protocol",
            ports="ports",
            unless={"direction": "egress", "disabled": "true"},
            open_unless="source_tags source_service_accounts",
        )
    ],
    "google_compute_*firewall_policy_rule": [_policy_rules("", "layer4_configs")],
    "google_compute_*firewall_policy_with_rules": [_policy_rules("rule", "layer4_config")],
    "google_sql_database_instance": [
        Ingress("settings.ip_configuration.authorized_networks.value")
    ],
    "google_alloydb_instance": [Ingress("network_config.authorized_external_networks.cidr_range")],
    "google_container_cluster": [_control_plane("master_authorized_networks_config")],
    "google_composer_environment": [
        _control_plane("config.master_authorized_networks_config"),
        Ingress(
            "config.web_server_network_access_control.allowed_ip_range.value",
            serves_https=True,
            on_create=False,
        ),
    ],
}

GRANTS: dict[str, list[Check]] = {
    "google_*_iam_member": [Grant("role", "member", _OWNERS, _PUBLIC, scope=_SCOPE)],
    "google_*_iam_binding": [Grant("role", "members", _OWNERS, _PUBLIC, scope=_SCOPE)],
    "google_*_iam_policy": [
        Grant("role", "members", _OWNERS, _PUBLIC, within="policy_data.bindings", scope=_SCOPE)
    ],
    "google_bigquery_dataset": [Grant("role", _DATASET_MEMBERS, public=_PUBLIC, within="access")],
    "google_bigquery_dataset_access": [Grant("role", _DATASET_MEMBERS, public=_PUBLIC)],
}

PUBLIC: dict[str, list[Check]] = {
    "google_storage_*_access_control": [Public("entity", _PUBLIC)],
    "google_storage_*_acl": [
        Public("role_entity", f".*:({_PUBLIC})"),
        Public("predefined_acl", "public.*|authenticated.*"),
    ],
    "google_sql_database_instance": [
        Public("settings.ip_configuration.ipv4_enabled", on_create=False)
    ],
    "google_cloud_run_v2_service": [
        Public("invoker_iam_disabled"),
        Public("ingress", "ingress_traffic_all", on_create=False),
    ],
    "google_cloud_run_service": [
        Public("metadata.annotations", r".*/invoker-iam-disabled': 'true'.*"),
    ],
    "google_cloudfunctions_function": [Public("ingress_settings", "allow_all", on_create=False)],
    "google_cloudfunctions2_function": [
        Public("service_config.ingress_settings", "allow_all", on_create=False)
    ],
    "google_alloydb_instance": [Public("network_config.enable_public_ip")],
    "google_container_cluster": [
        opened("private_cluster_config.enable_private_endpoint", "false"),
        Public(
            "control_plane_endpoints_config.dns_endpoint_config.allow_external_traffic",
            on_create=False,
        ),
    ],
    "google_storage_bucket": [opened("ip_filter.mode", "disabled")],
    "google_compute_instance": [Public("network_interface.access_config", ".*", on_create=False)],
    "google_looker_instance": [Public("public_ip_enabled", on_create=False)],
}


def _whole_policy(*, even_if_new: bool = False) -> Authoritative:
    return Authoritative(
        "a whole IAM policy",
        "members",
        "policy_data.bindings",
        "role",
        parent=IamParent(),
        even_if_new=even_if_new,
        emptied_by_delete=True,
        instead="an _iam_member resource",
    )


LOCKOUTS: dict[str, list[Check]] = {
    "google_*_iam_policy": [_whole_policy()],
    # A new one of these has its creator as its owner, and a project its service agents too.
    "google_project_iam_policy google_folder_iam_policy": [_whole_policy(even_if_new=True)],
    "google_*_iam_binding": [
        Authoritative(
            "the list of all who hold a role",
            "members",
            parent=IamParent(),
            emptied_by_delete=True,
            one_may_leave=True,
            instead="an _iam_member resource",
        )
    ],
    "google_bigquery_dataset": [
        Authoritative(
            "a dataset's whole access list",
            f"user_by_email group_by_email domain {_DATASET_MEMBERS}",
            "access",
            one_may_leave=True,
        )
    ],
    "google_storage_bucket_acl google_storage_default_object_acl": [
        Authoritative(
            "a whole access control list",
            "role_entity",
            parent=Parent("google_storage_bucket", "bucket"),
            emptied_by_delete=True,
            one_may_leave=True,
            instead="an _access_control resource",
        )
    ],
    "google_storage_object_acl": [
        Authoritative(
            "a whole access control list",
            "role_entity",
            parent=Parent("google_storage_bucket_object", "object"),
            emptied_by_delete=True,
            one_may_leave=True,
            instead="an _access_control resource",
        )
    ],
    "google_compute_project_metadata": [
        Authoritative(
            "all of a project's metadata, SSH keys included",
            "metadata.ssh-keys",
            member_pattern=r"([\w.-]+):(?:ssh|ecdsa|sk)-",
            parent=Parent("google_project", "project"),
            emptied_by_delete=True,
            one_may_leave=True,
            instead="google_compute_project_metadata_item",
        )
    ],
    "google_access_context_manager_access_levels": [
        Authoritative(
            "all access levels of a policy",
            "access_levels.name",
            parent=_ACCESS_POLICY,
            emptied_by_delete=True,
            instead="google_access_context_manager_access_level",
        )
    ],
    "google_access_context_manager_service_perimeters": [
        Authoritative(
            "all service perimeters of a policy",
            "service_perimeters.name",
            parent=_ACCESS_POLICY,
            emptied_by_delete=True,
            instead="google_access_context_manager_service_perimeter",
        )
    ],
    "google_storage_bucket": [
        Switchover(
            "uniform_bucket_level_access", "false", "true", "the ACLs of the bucket and its objects"
        )
    ],
    "google_managed_kafka_acl": [
        Authoritative("a whole access control list", "acl_entries.principal", one_may_leave=True)
    ],
}
