"""Google Cloud resources that write into an attribute of another."""

from collections.abc import Callable

from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.review.attachments.links import (
    Claims,
    Link,
    Values,
    blocks,
    canonical,
    entry,
    first_at,
    picked,
    value,
    values_at,
)
from iacportal.tf.review.changes import member

_NAMED = "name|id|self_link"
_PERIMETER = "google_access_context_manager_service_perimeter"
_LEVEL = "google_access_context_manager_access_level"
_DISKS = "google_compute_disk google_compute_region_disk"
_GRANTEES = ("user_by_email", "group_by_email", "domain", "special_group", "iam_member")
# BigQuery reports these roles under their older names.
_DATASET_ROLES = {
    "roles/bigquery.dataOwner": "OWNER",
    "roles/bigquery.dataEditor": "WRITER",
    "roles/bigquery.dataViewer": "READER",
}
_MEMBER_FIELDS = {
    "user": "user_by_email",
    "serviceAccount": "user_by_email",
    "group": "group_by_email",
    "domain": "domain",
}


def _is_named(name: Json) -> Callable[[Json], bool]:
    """A reference may be a URL, a path or a bare name."""
    return lambda found: bool(name) and f"/{canonical(found)}".endswith(f"/{canonical(name)}")


def _named(path: str) -> Claims:
    return lambda child, _: [_is_named(each) for each in values_at(child, path)]


def _same_target(child: Values, parent: Values) -> bool:
    """Each type of IAM resource has its own arguments for what it grants access to."""
    shared = (child.keys() & parent.keys()) - {"id", "etag", "members", "timeouts"}
    return all(canonical(child[name]) == canonical(parent[name]) for name in shared)


def _members(child: Values) -> list[Json]:
    return values_at(child, "member") + values_at(child, "members")


def _grants(binding: Json, condition: Json) -> list[Json]:
    terms = {"role": member(binding, "role"), "condition": member(condition, "expression")}
    return [terms | {"member": each} for each in _members(binding)]


def _policy_parts(policy: Json) -> list[Json]:
    document = embedded_json(str(policy))
    if not isinstance(document, dict):
        return [policy]
    bindings = values_at(document, "bindings")
    grants = [each for one in bindings for each in _grants(one, member(one, "condition"))]
    return [*grants, *values_at(document, "auditConfigs")]


def _dataset_role(role: Json) -> Callable[[Json], bool]:
    older = _DATASET_ROLES.get(str(role), role)
    return lambda found: canonical(_DATASET_ROLES.get(str(found), found)) == canonical(older)


def _dataset_access(child: Values, _: object) -> list[Json]:
    given = picked(child, f"{' '.join(_GRANTEES)} view routine dataset condition")
    given["role"] = _dataset_role(child.get("role"))
    named = _members(child) + values_at(child, "iam_member")
    return [given | _grantee(str(each)) for each in named] + [given]


def _grantee(principal: str) -> Values:
    kind, _, name = principal.partition(":")
    if kind in _MEMBER_FIELDS:
        return dict.fromkeys(_GRANTEES) | {_MEMBER_FIELDS[kind]: name}
    is_special = principal in ("allAuthenticatedUsers", "projectOwners", "projectReaders")
    return dict.fromkeys(_GRANTEES) | {"special_group" if is_special else "iam_member": principal}


def _attached_disk(child: Values, _: object) -> list[Json]:
    return [picked(child, "mode") | {"source": _is_named(child.get("disk"))}]


def _is_peer(child: Values, parent: Values) -> bool:
    return canonical(child.get("peer_network")) == canonical(parent.get("network"))


# fmt: off
LINKS = (
    Link("google_*_iam_binding", "members", "{stem}_member", "role=role", value("member"),
         agrees=_same_target),
    Link("google_*_iam_policy", "policy_data", "{stem}_member {stem}_binding", "",
         lambda child, _: _grants(child, first_at(child, "condition")), split=_policy_parts,
         agrees=_same_target),
    Link("google_bigquery_dataset", "access", "google_bigquery_dataset_access "
         "google_bigquery_dataset_iam_member google_bigquery_dataset_iam_binding",
         "dataset_id=dataset_id|id", _dataset_access,
         agrees=lambda child, parent: child.get("project") in (None, parent.get("project"))),
    *(Link(_PERIMETER, f"{block}.resources", f"{_PERIMETER}_{child}", "perimeter_name=name|id",
           value("resource"))
      for block, child in (("status", "resource"), ("spec", "dry_run_resource"))),
    *(Link(_PERIMETER, f"{block}.{way}_policies", f"{_PERIMETER}_{dry_run}{way}_policy",
           "perimeter=name|id", entry(f"{way}_from {way}_to"))
      for block, dry_run in (("status", ""), ("spec", "dry_run_"))
      for way in ("ingress", "egress")),
    Link(_LEVEL, "basic.conditions", f"{_LEVEL}_condition", "access_level=name|id",
         entry("ip_subnetworks members negate regions required_access_levels device_policy "
               "vpc_network_sources")),

    Link("google_compute_instance", "resource_policies",
         "google_compute_resource_policy_attachment", f"instance={_NAMED}", _named("name")),
    Link("google_compute_instance", "attached_disk", "google_compute_attached_disk",
         f"instance={_NAMED}", _attached_disk, key="source"),
    Link(_DISKS, "users", "google_compute_attached_disk", f"disk={_NAMED}", _named("instance"),
         follows="last_attach_timestamp last_detach_timestamp"),
    *(Link(_DISKS, "users", "google_compute_instance", f"{block}.source={_NAMED}",
           _named("self_link")) for block in ("boot_disk", "attached_disk")),
    Link("google_compute_address", "users", "google_compute_instance",
         "network_interface.access_config.nat_ip=address", _named("self_link")),
    Link("google_compute_address", "users", "google_compute_forwarding_rule",
         "ip_address=address|id|self_link", _named("self_link")),
    Link("google_compute_address", "users", "google_compute_router_nat", "nat_ips=id|self_link",
         _named("router")),
    Link("google_compute_instance_group", "instances", "google_compute_instance_group_membership",
         f"instance_group={_NAMED}", _named("instance"), follows="size"),
    Link("google_compute_instance_group google_compute_instance_group_manager", "named_port",
         "google_compute_instance_group_named_port", f"group={_NAMED}|instance_group",
         entry("name port")),
    Link("google_compute_project_metadata", "metadata", "google_compute_project_metadata_item",
         "project=project", entry("key value"), key="key"),
    Link("google_sql_database_instance", "replica_names", "google_sql_database_instance",
         "master_instance_name=name", value("name")),
    Link("google_container_cluster", "node_pool", "google_container_node_pool", f"cluster={_NAMED}",
         entry("name node_count"), key="name"),
    # A cluster without a pool of its own shows the settings of its first pool.
    Link("google_container_cluster", "node_config", "google_container_node_pool",
         f"cluster={_NAMED}",
         blocks("node_config", "machine_type disk_size_gb service_account oauth_scopes"),
         is_whole=True, agrees=lambda _, cluster: bool(cluster.get("remove_default_node_pool"))),

    *(Link(f"google_compute_{kind}", name, f"google_compute_{kind}_rule", "security_policy=name|id",
           entry("priority action preview description match"), key="priority")
      for kind, name in (("security_policy", "rule"), ("region_security_policy", "rules"))),
    Link("google_compute_router_nat", "nat_ips", "google_compute_router_nat_address",
         "router_nat=name", _named("nat_ips"), is_whole=True),
    # A peering comes alive when its other half is made.
    Link("google_compute_network_peering", "state", "google_compute_network_peering",
         "network=peer_network", value("state"), is_whole=True, follows="state_details",
         agrees=_is_peer),
    *(Link("google_compute_network_peering", name, "google_compute_network_peering_routes_config",
           "peering=name", value(name), is_whole=True,
           agrees=lambda child, parent: _is_named(child.get("network"))(parent.get("network")))
      for name in ("import_custom_routes", "export_custom_routes")),
)
# fmt: on
