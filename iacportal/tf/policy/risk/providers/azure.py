"""Microsoft Azure."""

from iacportal.tf.policy.risk.grants import Grant, RoleRules
from iacportal.tf.policy.risk.ingress import Ingress
from iacportal.tf.policy.risk.knowledge import Guard, Tables
from iacportal.tf.policy.risk.settings import (
    BACKUPS,
    DELETION,
    ENCRYPTION,
    LOGGING,
    VERSIONING,
    Protection,
    Public,
    encrypted,
)
from iacportal.tf.policy.risk.subject import Check

_CRITICAL = {
    "database": """azurerm_*sql_server azurerm_*sql_database azurerm_*sql_managed_instance
        azurerm_*sql_managed_database azurerm_*_flexible_server azurerm_*_flexible_database
        azurerm_postgresql_flexible_server_database azurerm_mariadb_server azurerm_mariadb_database
        azurerm_cosmosdb_account azurerm_cosmosdb_*_database azurerm_cosmosdb_sql_container
        azurerm_cosmosdb_mongo_collection azurerm_cosmosdb_*table azurerm_cosmosdb_*_keyspace
        azurerm_cosmosdb_*_cluster azurerm_mongo_cluster azurerm_redis_cache azurerm_managed_redis
        azurerm_redis_enterprise_cluster azurerm_kusto_cluster azurerm_kusto_database
        azurerm_synapse_workspace azurerm_synapse_sql_pool azurerm_search_service
        azurerm_storage_table azapi_resource/Microsoft.Sql/servers azapi_resource/*/databases
        azapi_resource/*/flexibleServers azapi_resource/*/databaseAccounts""",
    "disk": """azurerm_managed_disk azurerm_storage_share azurerm_netapp_volume
        azapi_resource/Microsoft.Compute/disks""",
    "bucket": """azurerm_storage_account azurerm_storage_container azurerm_data_lake_store
        azurerm_storage_data_lake_gen2_filesystem azapi_resource/*/storageAccounts""",
    "stream": "azurerm_eventhub azurerm_eventhub_namespace azurerm_servicebus_namespace",
    "backup": """azurerm_recovery_services_vault azurerm_data_protection_backup_vault
        azurerm_snapshot""",
    "log store": "azurerm_log_analytics_workspace",
    "address": """azurerm_public_ip azurerm_public_ip_prefix azurerm_lb azurerm_application_gateway
        azurerm_cdn_frontdoor_profile azapi_resource/*/publicIPAddresses""",
    "DNS entry": """azurerm_dns_zone azurerm_private_dns_zone azurerm_dns_*_record
        azurerm_private_dns_*_record azapi_resource/*/dnsZones""",
    "network": """azurerm_virtual_network azurerm_subnet azurerm_nat_gateway azurerm_firewall
        azurerm_virtual_network_gateway azurerm_virtual_network_peering azurerm_virtual_hub
        azurerm_virtual_wan azurerm_vpn_gateway azurerm_express_route_circuit
        azapi_resource/*/virtualNetworks azapi_resource/*/subnets""",
    "instance": """azurerm_virtual_machine azurerm_linux_virtual_machine
        azurerm_windows_virtual_machine azurerm_*virtual_machine_scale_set
        azurerm_kubernetes_cluster_node_pool azapi_resource/*/virtualMachines""",
    "cluster": """azurerm_kubernetes_cluster azurerm_databricks_workspace
        azurerm_hdinsight_*_cluster azapi_resource/*/managedClusters""",
    "identity": """azurerm_user_assigned_identity azuread_application azuread_service_principal
        azuread_application_registration azuread_user azuread_group
        azapi_resource/*/userAssignedIdentities""",
    "key": """azurerm_key_vault azurerm_key_vault_key azurerm_key_vault_certificate
        azurerm_key_vault_managed_hardware_security_module azurerm_disk_encryption_set
        azapi_resource/Microsoft.KeyVault/vaults""",
    "secret": "azurerm_key_vault_secret azuread_*_password",
    "registry": "azurerm_container_registry azapi_resource/*/registries",
    "resource container": """azurerm_resource_group azurerm_subscription azurerm_management_group
        azapi_resource/*/resourceGroups""",
}

# Owner, Contributor, User Access Administrator and RBAC Administrator, by name and by id.
_OWNERS = (
    "owner|contributor|user access administrator|role based access control administrator"
    "|.*(8e3af657-a8ff-443c-a75c-2fe8c4bcb635|b24988ac-6180-42a0-ab88-20f7382dd24c"
    "|18d7d88d-d35e-4fb5-a5c3-7773c20a72d9|f58310d9-a9f6-439a-9e8d-f62e7b41a168)"
)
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


_INGRESS: dict[str, list[Check]] = {
    "azurerm_network_security_group": [_security_rules("security_rule")],
    "azurerm_network_security_rule": [_security_rules("")],
    "azurerm_firewall_nat_rule_collection": [_translations("rule")],
    "azurerm_firewall_policy_rule_collection_group": [_translations("nat_rule_collection.rule")],
    "azurerm_*_firewall_rule": [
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
    "azurerm_storage_account": [Ingress("network_rules.ip_rules")],
    "azurerm_storage_account_network_rules": [Ingress("ip_rules")],
    "azurerm_key_vault": [Ingress("network_acls.ip_rules")],
}

_ACCESS: dict[str, list[Check]] = {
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

_PUBLIC: dict[str, list[Check]] = {
    "azurerm_storage_container": [Public("container_access_type", "blob|container")],
    "azurerm_storage_account": [
        Public("allow_blob_public_access"),
        Public("allow_nested_items_to_be_public", on_create=False),
        Public("network_rules.default_action", "allow", on_create=False),
    ],
    "azurerm_storage_account_network_rules": [Public("default_action", "allow", on_create=False)],
    "azurerm_key_vault": [Public("network_acls.default_action", "allow", on_create=False)],
    "azurerm_container_registry": [Public("anonymous_pull_enabled")],
    "azurerm_*sql_managed_instance": [Public("public_data_endpoint_enabled")],
    "azurerm_kubernetes_cluster": [Public("private_cluster_enabled", "false", on_create=False)],
    """azurerm_storage_account azurerm_key_vault azurerm_*_server azurerm_cosmosdb_account
    azurerm_redis_cache azurerm_container_registry azurerm_managed_disk azurerm_search_service
    azurerm_synapse_workspace azurerm_kusto_cluster azurerm_servicebus_namespace
    azurerm_eventhub_namespace""": [Public("public_network_access_enabled", on_create=False)],
}

_PROTECTIONS: dict[str, list[Check]] = {
    "azurerm_storage_account": [
        Protection(ENCRYPTION, "https_traffic_only_enabled enable_https_traffic_only"),
        Protection(ENCRYPTION, "infrastructure_encryption_enabled"),
        Protection(VERSIONING, "blob_properties.versioning_enabled"),
        Protection(BACKUPS, "blob_properties.delete_retention_policy.days"),
        Protection(BACKUPS, "blob_properties.container_delete_retention_policy.days"),
        Protection(BACKUPS, "blob_properties.restore_policy.days"),
    ],
    "azurerm_key_vault": [Protection(DELETION, "purge_protection_enabled soft_delete_enabled")],
    "azurerm_recovery_services_vault": [Protection(DELETION, "soft_delete_enabled")],
    "azurerm_mssql_database": [
        encrypted("transparent_data_encryption_enabled", only_if_stated=True),
        Protection(BACKUPS, "geo_backup_enabled"),
    ],
    "azurerm_postgresql_server azurerm_mysql_server azurerm_mariadb_server": [
        Protection(ENCRYPTION, "ssl_enforcement_enabled ssl_enforcement"),
        Protection(ENCRYPTION, "infrastructure_encryption_enabled"),
    ],
    """azurerm_postgresql_server azurerm_mysql_server azurerm_mariadb_server
    azurerm_*_flexible_server""": [Protection(BACKUPS, "geo_redundant_backup_enabled")],
    "azurerm_redis_cache": [
        Protection(BACKUPS, "redis_configuration.rdb_backup_enabled"),
        Protection(ENCRYPTION, "non_ssl_port_enabled enable_non_ssl_port", off="true"),
    ],
    "azurerm_managed_disk": [
        Protection(ENCRYPTION, "disk_encryption_set_id"),
        encrypted("encryption_settings.enabled", only_if_stated=True),
    ],
    "azurerm_data_lake_store": [encrypted("encryption_state", only_if_stated=True)],
    "azurerm_kusto_cluster": [Protection(ENCRYPTION, "disk_encryption_enabled")],
    "azurerm_*_virtual_machine azurerm_*_virtual_machine_scale_set": [
        Protection(ENCRYPTION, "encryption_at_host_enabled")
    ],
    "azurerm_*_web_app azurerm_*function_app azurerm_app_service": [
        Protection(ENCRYPTION, "https_only"),
        Protection(BACKUPS, "backup.enabled"),
    ],
    "azurerm_kubernetes_cluster": [Protection(LOGGING, "oms_agent.log_analytics_workspace_id")],
    "azurerm_monitor_diagnostic_setting": [
        Protection(LOGGING, "enabled_log.category enabled_log.category_group", itemised=True),
        Protection(LOGGING, "log.enabled"),
    ],
    "azurerm_network_watcher_flow_log azurerm_*_extended_auditing_policy": [
        Protection(LOGGING, "enabled")
    ],
}

TABLES = Tables(
    critical=_CRITICAL,
    checks=[_INGRESS, _ACCESS, _PUBLIC, _PROTECTIONS],
    guards={
        "azurerm_management_lock": Guard(DELETION),
        "azurerm_monitor_diagnostic_setting": Guard(LOGGING, "target_resource_id"),
        "azurerm_*_extended_auditing_policy": Guard(LOGGING, "server_id database_id"),
        "azurerm_network_watcher_flow_log azurerm_monitor_log_profile": Guard(LOGGING),
        "azurerm_backup_protected_*": Guard(BACKUPS, "source_vm_id source_storage_account_id"),
        "azurerm_backup_policy_* azurerm_data_protection_backup_instance_*": Guard(BACKUPS),
        "azurerm_*_customer_managed_key azurerm_*_transparent_data_encryption": Guard(
            ENCRYPTION, "storage_account_id server_id"
        ),
    },
    sizes={
        "azurerm_linux_virtual_machine azurerm_windows_virtual_machine": "size",
        "azurerm_virtual_machine azurerm_kubernetes_cluster_node_pool": "vm_size",
        "azurerm_*_virtual_machine_scale_set": "sku",
        "azurerm_kubernetes_cluster": "default_node_pool.vm_size",
        "azurerm_*_flexible_server azurerm_postgresql_server azurerm_mysql_server": "sku_name",
    },
    regions="location",
)
