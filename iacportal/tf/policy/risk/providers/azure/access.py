"""Microsoft Azure: who can reach or use a resource."""

from iacportal.tf.policy.risk.grants import Grant, RoleRules
from iacportal.tf.policy.risk.ingress import Ingress
from iacportal.tf.policy.risk.lockouts import Authoritative, Switchover
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.settings import Public, opened
from iacportal.tf.policy.risk.subject import Check

# Owner, Contributor, User Access Administrator and RBAC Administrator, by name and by id.
_OWNERS = (
    "owner|contributor|user access administrator|role based access control administrator"
    "|.*(8e3af657-a8ff-443c-a75c-2fe8c4bcb635|b24988ac-6180-42a0-ab88-20f7382dd24c"
    "|18d7d88d-d35e-4fb5-a5c3-7773c20a72d9|f58310d9-a9f6-439a-9e8d-f62e7b41a168)"
)
_PRIVATE = {"public_network_access_enabled": "false"}
_GLOBAL_ADMINISTRATOR = "62e90394-69f5-4237-9190-012177145e10"


def _security_rules(within: str) -> Ingress:
    return Ingress(
        "source_address_prefix source_address_prefixes",
        within,
        protocol="protocol",
        ports="destination_port_range destination_port_ranges",
        unless={"access": "deny", "direction": "outbound"},
    )


def _translations(within: str, protocols: str = "protocols") -> Ingress:
    return Ingress("source_addresses", within, protocol=protocols, ports="destination_ports")


INGRESS: dict[str, list[Check]] = {
    "azurerm_network_security_group": [_security_rules("security_rule")],
    "azurerm_network_security_rule": [_security_rules("")],
    "azurerm_firewall_nat_rule_collection": [_translations("rule")],
    "azurerm_firewall_policy_rule_collection_group": [_translations("nat_rule_collection.rule")],
    """azurerm_*sql_firewall_rule azurerm_*_flexible_server_firewall_rule
    azurerm_mariadb_firewall_rule azurerm_mongo_cluster_firewall_rule
    azurerm_synapse_firewall_rule""": [
        Ingress(source_range="start_ip_address end_ip_address"),
        # This end stands for every Azure service, other customers' included.
        Public("end_ip_address", r"0\.0\.0\.0"),
    ],
    "azurerm_redis_firewall_rule": [Ingress(source_range="start_ip end_ip")],
    "azurerm_kubernetes_cluster": [
        Ingress(
            "api_server_access_profile.authorized_ip_ranges api_server_authorized_ip_ranges",
            serves_https=True,
            unless={"private_cluster_enabled": "true"},
            open_unless="",
            on_create=False,
        )
    ],
    "azurerm_cosmosdb_account": [
        Ingress("ip_range_filter", unless=_PRIVATE),
        # An empty filter lets everyone in, and is how an account is born.
        Ingress(
            "ip_range_filter",
            serves_https=True,
            unless=_PRIVATE | {"is_virtual_network_filter_enabled": "true"},
            open_unless="",
            on_create=False,
        ),
    ],
    "azurerm_container_registry": [Ingress("network_rule_set.ip_rule.ip_range")],
    "azurerm_servicebus_namespace": [Ingress("network_rule_set.ip_rules")],
    "azurerm_eventhub_namespace": [Ingress("network_rulesets.ip_rule.ip_mask")],
    "azurerm_search_service": [Ingress("allowed_ips")],
    "azurerm_kusto_cluster": [Ingress("allowed_ip_ranges")],
    "azurerm_storage_account": [Ingress("network_rules.ip_rules")],
    "azurerm_storage_account_network_rules": [Ingress("ip_rules")],
    "azurerm_key_vault azurerm_cognitive_account azurerm_ai_services": [
        Ingress("network_acls.ip_rules")
    ],
    "azurerm_eventgrid_topic azurerm_eventgrid_domain": [Ingress("inbound_ip_rule.ip_mask")],
    "azurerm_iothub": [Ingress("network_rule_set.ip_rule.ip_mask")],
}

GRANTS: dict[str, list[Check]] = {
    "azurerm_role_assignment azurerm_pim_*_role_assignment": [
        Grant("role_definition_name role_definition_id", "principal_id", _OWNERS, scope="scope")
    ],
    "azuread_directory_role_assignment": [
        Grant("role_id", "principal_object_id", _GLOBAL_ADMINISTRATOR)
    ],
    "azurerm_role_definition": [
        RoleRules("permissions", "actions data_actions", wildcard=r".*\*(/(write|delete|action))?")
    ],
}

PUBLIC: dict[str, list[Check]] = {
    "azurerm_storage_container": [Public("container_access_type", "blob|container")],
    "azurerm_storage_account": [
        Public("allow_blob_public_access"),
        Public("allow_nested_items_to_be_public", on_create=False),
        opened("network_rules.default_action", "allow"),
    ],
    "azurerm_storage_account_network_rules azurerm_signalr_service_network_acl": [
        Public("default_action", "allow", on_create=False)
    ],
    "azurerm_container_registry": [Public("anonymous_pull_enabled")],
    "azurerm_mssql_managed_instance azurerm_sql_managed_instance": [
        Public("public_data_endpoint_enabled")
    ],
    "azurerm_kubernetes_cluster": [Public("private_cluster_enabled", "false", on_create=False)],
    "azurerm_*": [
        Public("public_network_access_enabled", on_create=False),
        Public("public_network_enabled", on_create=False),
        Public("public_network_access", "enabled(for.*)?", on_create=False),
        opened("network_acls.default_action", "allow"),
    ],
    "azurerm_container_registry azurerm_iothub azurerm_servicebus_namespace": [
        opened("network_rule_set.default_action", "allow")
    ],
    "azurerm_eventhub_namespace": [opened("network_rulesets.default_action", "allow")],
    "azurerm_managed_disk azurerm_snapshot": [opened("network_access_policy", "allowall")],
    """azurerm_linux_*_app azurerm_windows_*_app azurerm_linux_*_app_slot azurerm_windows_*_app_slot
    azurerm_function_app_flex_consumption""": [
        opened("site_config.ip_restriction_default_action", "allow"),
        opened("site_config.scm_ip_restriction_default_action", "allow"),
    ],
    "azurerm_container_app": [Public("ingress.external_enabled", on_create=False)],
    "azurerm_cosmosdb_postgresql_cluster": [
        Public("coordinator_public_ip_access_enabled", on_create=False),
        Public("node_public_ip_access_enabled"),
    ],
    "azurerm_application_insights azurerm_log_analytics_workspace": [
        Public("internet_query_enabled", on_create=False)
    ],
}


_ROLES_OR_POLICIES = "rbac_authorization_enabled enable_rbac_authorization"
_KEYS = "its access keys, and the connection strings and signatures made from them,"


def _administrator(path: str, parent: Parent | None = None) -> Authoritative:
    return Authoritative("the one Entra administrator of a server", path, parent=parent)


def _keyless(path: str) -> Switchover:
    return Switchover(path, "true", "false", _KEYS)


def _entra_only(path: str) -> Switchover:
    return Switchover(path, "|false", "true", "SQL logins")


LOCKOUTS: dict[str, list[Check]] = {
    "azurerm_key_vault": [
        Authoritative("all access policies of a vault", "access_policy.object_id"),
        Switchover(_ROLES_OR_POLICIES, "|false", "true", "the vault's access policies"),
        Switchover(_ROLES_OR_POLICIES, "true", "false", "the roles on the vault's contents"),
    ],
    "azuread_group azuread_administrative_unit": [
        Authoritative("the whole list of members", "members", one_may_leave=True)
    ],
    "azuread_group azuread_application azuread_service_principal": [
        Authoritative("the whole list of owners", "owners", one_may_leave=True)
    ],
    "azurerm_kubernetes_cluster": [
        Authoritative(
            "the list of a cluster's administrator groups",
            "azure_active_directory_role_based_access_control.admin_group_object_ids",
        ),
        Switchover("local_account_disabled", "|false", "true", "the cluster's local accounts"),
    ],
    "azurerm_storage_data_lake_gen2_filesystem azurerm_storage_data_lake_gen2_path": [
        Authoritative("the whole access control list", "ace.id", one_may_leave=True)
    ],
    "azurerm_mssql_server": [
        _administrator("azuread_administrator.object_id"),
        _entra_only("azuread_administrator.azuread_authentication_only"),
    ],
    "azurerm_mssql_managed_instance": [
        _administrator("azure_active_directory_administrator.object_id"),
        _entra_only("azure_active_directory_administrator.azuread_authentication_only_enabled"),
    ],
    """azurerm_mysql_flexible_server_active_directory_administrator
    azurerm_postgresql_active_directory_administrator""": [_administrator("object_id")],
    "azurerm_mssql_managed_instance_active_directory_administrator": [
        _administrator("object_id", Parent("azurerm_mssql_managed_instance", "managed_instance_id"))
    ],
    "azurerm_synapse_workspace_aad_admin azurerm_synapse_workspace_sql_aad_admin": [
        _administrator("object_id", Parent("azurerm_synapse_workspace", "synapse_workspace_id"))
    ],
    "azurerm_mssql_managed_instance_active_directory_administrator azurerm_synapse_workspace": [
        _entra_only("azuread_authentication_only")
    ],
    "azurerm_postgresql_flexible_server": [
        Switchover("authentication.password_auth_enabled", "|true", "false", "password logins")
    ],
    "azurerm_storage_account": [_keyless("shared_access_key_enabled")],
    "azurerm_*": [_keyless("local_auth_enabled"), _keyless("local_authentication_enabled")],
    "azurerm_cosmosdb_account": [
        Switchover("local_authentication_disabled", "false", "true", _KEYS)
    ],
    "azuread_service_principal": [
        Switchover("app_role_assignment_required", "|false", "true", "sign-ins without a role")
    ],
}
