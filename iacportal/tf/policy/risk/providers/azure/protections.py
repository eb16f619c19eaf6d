"""Microsoft Azure: settings that protect a resource."""

from iacportal.tf.policy.risk.settings import (
    BACKUPS,
    DELETION,
    ENCRYPTION,
    LOGGING,
    VERSIONING,
    Protection,
    encrypted,
)
from iacportal.tf.policy.risk.subject import Check

PROTECTIONS: dict[str, list[Check]] = {
    "azurerm_storage_account": [
        Protection(ENCRYPTION, "https_traffic_only_enabled enable_https_traffic_only"),
        Protection(ENCRYPTION, "infrastructure_encryption_enabled"),
        Protection(VERSIONING, "blob_properties.versioning_enabled"),
        Protection(BACKUPS, "blob_properties.delete_retention_policy.days"),
        Protection(BACKUPS, "blob_properties.container_delete_retention_policy.days"),
        Protection(BACKUPS, "blob_properties.restore_policy.days"),
        Protection(BACKUPS, "share_properties.retention_policy.days"),
        Protection(DELETION, "immutability_policy.state", if_offered=True),
    ],
    "azurerm_key_vault": [Protection(DELETION, "purge_protection_enabled soft_delete_enabled")],
    "azurerm_recovery_services_vault": [Protection(DELETION, "soft_delete_enabled")],
    "azurerm_app_configuration azurerm_key_vault_managed_hardware_security_module": [
        Protection(DELETION, "purge_protection_enabled")
    ],
    "azurerm_data_protection_backup_vault": [Protection(DELETION, "soft_delete")],
    "azurerm_recovery_services_vault azurerm_data_protection_backup_vault": [
        Protection(DELETION, "immutability")
    ],
    "azurerm_backup_protected_vm": [
        Protection(BACKUPS, "protection_state", off="protectionstopped|backupssuspended")
    ],
    "azurerm_mssql_database": [
        encrypted("transparent_data_encryption_enabled", only_if_stated=True),
        Protection(BACKUPS, "geo_backup_enabled"),
    ],
    "azurerm_postgresql_server azurerm_mysql_server azurerm_mariadb_server": [
        Protection(ENCRYPTION, "ssl_enforcement_enabled ssl_enforcement"),
        Protection(ENCRYPTION, "infrastructure_encryption_enabled"),
    ],
    """azurerm_postgresql_server azurerm_mysql_server azurerm_mariadb_server
    azurerm_mysql_flexible_server azurerm_postgresql_flexible_server""": [
        Protection(BACKUPS, "geo_redundant_backup_enabled")
    ],
    "azurerm_redis_cache": [
        Protection(BACKUPS, "redis_configuration.rdb_backup_enabled"),
        Protection(ENCRYPTION, "non_ssl_port_enabled enable_non_ssl_port", off="true"),
    ],
    "azurerm_managed_disk": [
        Protection(ENCRYPTION, "disk_encryption_set_id"),
        Protection(ENCRYPTION, "encryption_settings.disk_encryption_key"),
        encrypted("encryption_settings.enabled", only_if_stated=True),
    ],
    "azurerm_data_lake_store": [encrypted("encryption_state", only_if_stated=True)],
    "azurerm_kusto_cluster": [Protection(ENCRYPTION, "disk_encryption_enabled")],
    """azurerm_linux_virtual_machine azurerm_windows_virtual_machine
    azurerm_linux_virtual_machine_scale_set azurerm_windows_virtual_machine_scale_set
    azurerm_orchestrated_virtual_machine_scale_set""": [
        Protection(ENCRYPTION, "encryption_at_host_enabled")
    ],
    """azurerm_linux_web_app azurerm_windows_web_app azurerm_linux_function_app
    azurerm_windows_function_app azurerm_app_service""": [
        Protection(ENCRYPTION, "https_only"),
        Protection(BACKUPS, "backup.enabled"),
    ],
    "azurerm_function_app": [Protection(ENCRYPTION, "https_only")],
    "azurerm_kubernetes_cluster": [Protection(LOGGING, "oms_agent.log_analytics_workspace_id")],
    "azurerm_monitor_diagnostic_setting": [
        Protection(LOGGING, "enabled_log.category enabled_log.category_group", itemised=True),
        Protection(LOGGING, "log.enabled"),
    ],
    "azurerm_network_watcher_flow_log azurerm_mssql_*_extended_auditing_policy": [
        Protection(LOGGING, "enabled")
    ],
}
