"""Microsoft Azure."""

from iacportal.tf.policy.risk.knowledge import Guard, Tables
from iacportal.tf.policy.risk.providers.azure.access import GRANTS, INGRESS, LOCKOUTS, PUBLIC
from iacportal.tf.policy.risk.providers.azure.data_loss import DATA_LOSS
from iacportal.tf.policy.risk.providers.azure.protections import PROTECTIONS
from iacportal.tf.policy.risk.settings import BACKUPS, DELETION, ENCRYPTION, LOGGING, PUBLIC_BLOCK

# Types and paths that only older versions of the provider have.
OLDER_VERSIONS = """azurerm_mariadb_server azurerm_mariadb_database azurerm_mariadb_firewall_rule
    azurerm_mysql_server azurerm_mysql_database azurerm_sql_server azurerm_sql_database
    azurerm_sql_managed_instance azurerm_sql_managed_database azurerm_data_lake_store
    azurerm_monitor_log_profile azurerm_kubernetes_cluster.api_server_authorized_ip_ranges
    azurerm_storage_account.allow_blob_public_access
    azurerm_storage_account.enable_https_traffic_only azurerm_key_vault.soft_delete_enabled
    azurerm_postgresql_server.ssl_enforcement azurerm_redis_cache.enable_non_ssl_port
    azurerm_managed_disk.encryption_settings.enabled
    azurerm_monitor_diagnostic_setting.log.enabled"""

_CRITICAL = {
    "database": """azurerm_mssql_server azurerm_mssql_database azurerm_mssql_managed_instance
        azurerm_mssql_managed_database azurerm_sql_server azurerm_sql_database
        azurerm_sql_managed_instance azurerm_sql_managed_database azurerm_mysql_server
        azurerm_mysql_database azurerm_postgresql_server azurerm_postgresql_database
        azurerm_mysql_flexible_server azurerm_postgresql_flexible_server
        azurerm_mysql_flexible_database azurerm_cosmosdb_gremlin_graph
        azurerm_postgresql_flexible_server_database azurerm_mariadb_server azurerm_mariadb_database
        azurerm_cosmosdb_account azurerm_cosmosdb_*_database azurerm_cosmosdb_sql_container
        azurerm_cosmosdb_mongo_collection azurerm_cosmosdb_*table azurerm_cosmosdb_*_keyspace
        azurerm_cosmosdb_*_cluster azurerm_mongo_cluster azurerm_redis_cache azurerm_managed_redis
        azurerm_redis_enterprise_cluster azurerm_redis_enterprise_database
        azurerm_kusto_cluster azurerm_kusto_database azurerm_oracle_autonomous_database
        azurerm_healthcare_fhir_service azurerm_healthcare_dicom_service
        azurerm_synapse_workspace azurerm_synapse_sql_pool azurerm_search_service
        azurerm_storage_table azapi_resource/Microsoft.Sql/servers azapi_resource/*/databases
        azapi_resource/*/flexibleServers azapi_resource/*/databaseAccounts""",
    "disk": """azurerm_managed_disk azurerm_storage_share azurerm_netapp_volume
        azurerm_elastic_san_volume azapi_resource/Microsoft.Compute/disks
        azapi_resource/*/fileServices/shares""",
    "bucket": """azurerm_storage_account azurerm_storage_container azurerm_data_lake_store
        azurerm_storage_data_lake_gen2_filesystem azapi_resource/*/storageAccounts
        azapi_resource/*/blobServices/containers""",
    "stream": """azurerm_eventhub azurerm_eventhub_namespace azurerm_eventhub_cluster
        azurerm_servicebus_namespace azurerm_eventgrid_namespace azapi_resource/*/eventhubs""",
    "queue": "azurerm_servicebus_queue azurerm_storage_queue azapi_resource/*/queues",
    "topic": """azurerm_servicebus_topic azurerm_eventgrid_topic azurerm_eventgrid_*_topic
        azurerm_eventgrid_domain azapi_resource/*/topics""",
    "subscription": """azurerm_servicebus_subscription azurerm_eventgrid_event_subscription
        azurerm_eventgrid_system_topic_event_subscription azurerm_eventhub_consumer_group
        azapi_resource/*/topics/subscriptions azapi_resource/*/eventSubscriptions""",
    "backup": """azurerm_recovery_services_vault azurerm_data_protection_backup_vault
        azurerm_snapshot azurerm_netapp_snapshot azurerm_netapp_backup_vault
        azurerm_postgresql_flexible_server_backup azurerm_oracle_autonomous_database_backup""",
    "log store": """azurerm_log_analytics_workspace azurerm_log_analytics_workspace_table_custom_log
        azurerm_monitor_workspace azurerm_application_insights""",
    "address": """azurerm_public_ip azurerm_public_ip_prefix azurerm_lb azurerm_application_gateway
        azurerm_cdn_frontdoor_profile azapi_resource/*/publicIPAddresses""",
    "DNS entry": """azurerm_dns_zone azurerm_private_dns_zone azurerm_dns_*_record
        azurerm_private_dns_*_record azapi_resource/*/dnsZones""",
    "network": """azurerm_virtual_network azurerm_subnet azurerm_nat_gateway azurerm_firewall
        azurerm_virtual_network_gateway azurerm_virtual_network_peering azurerm_virtual_hub
        azurerm_virtual_wan azurerm_vpn_gateway azurerm_express_route_circuit
        azapi_resource/*/virtualNetworks azapi_resource/*/subnets""",
    "forwarding rule": """azurerm_lb_rule azurerm_lb_nat_rule
        azurerm_private_dns_resolver_forwarding_rule
        azurerm_private_dns_resolver_dns_forwarding_ruleset""",
    "instance": """azurerm_virtual_machine azurerm_linux_virtual_machine
        azurerm_windows_virtual_machine azurerm_virtual_machine_scale_set
        azurerm_linux_virtual_machine_scale_set azurerm_windows_virtual_machine_scale_set
        azurerm_orchestrated_virtual_machine_scale_set
        azurerm_kubernetes_cluster_node_pool azapi_resource/*/virtualMachines""",
    "cluster": """azurerm_kubernetes_cluster azurerm_databricks_workspace
        azurerm_redhat_openshift_cluster azurerm_service_fabric_*cluster
        azurerm_hdinsight_*_cluster azapi_resource/*/managedClusters""",
    "identity": """azurerm_user_assigned_identity azuread_application azuread_service_principal
        azuread_application_registration azuread_user azuread_group
        azapi_resource/*/userAssignedIdentities""",
    "key": """azurerm_key_vault azurerm_key_vault_key azurerm_key_vault_certificate
        azurerm_key_vault_managed_hardware_security_module azurerm_disk_encryption_set
        azurerm_key_vault_managed_hardware_security_module_key
        azurerm_dedicated_hardware_security_module
        azapi_resource/Microsoft.KeyVault/vaults azapi_resource/*/vaults/keys""",
    "secret": "azurerm_key_vault_secret azuread_*_password azapi_resource/*/vaults/secrets",
    "registry": "azurerm_container_registry azapi_resource/*/registries",
    "resource container": """azurerm_resource_group azurerm_subscription azurerm_management_group
        azapi_resource/*/resourceGroups""",
}

TABLES = Tables(
    critical=_CRITICAL,
    checks=[INGRESS, GRANTS, PUBLIC, LOCKOUTS, PROTECTIONS, DATA_LOSS],
    guards={
        "azurerm_management_lock": Guard(DELETION),
        "azurerm_storage_container_immutability_policy": Guard(
            DELETION, "storage_container_resource_manager_id"
        ),
        "azurerm_storage_account_network_rules": Guard(PUBLIC_BLOCK, "storage_account_id"),
        "azurerm_storage_object_replication": Guard(BACKUPS, "source_storage_account_id"),
        "azurerm_site_recovery_replicated_vm": Guard(BACKUPS, "source_vm_id"),
        """azurerm_mssql_failover_group azurerm_mssql_managed_instance_failover_group
        azurerm_redis_linked_server azurerm_managed_redis_geo_replication""": Guard(BACKUPS),
        "azurerm_monitor_diagnostic_setting": Guard(LOGGING, "target_resource_id"),
        "azurerm_*_extended_auditing_policy": Guard(
            LOGGING, "server_id database_id sql_pool_id synapse_workspace_id"
        ),
        "azurerm_network_watcher_flow_log azurerm_monitor_log_profile": Guard(LOGGING),
        "azurerm_backup_protected_*": Guard(BACKUPS, "source_vm_id source_storage_account_id"),
        "azurerm_backup_policy_* azurerm_data_protection_backup_instance_*": Guard(BACKUPS),
        "azurerm_*_customer_managed_key azurerm_*_transparent_data_encryption": Guard(
            ENCRYPTION,
            """storage_account_id server_id managed_instance_id cognitive_account_id cluster_id
            data_factory_id data_protection_backup_vault_id workspace_id eventhub_namespace_id
            log_analytics_cluster_id namespace_id""",
        ),
    },
    sizes={
        "azurerm_linux_virtual_machine azurerm_windows_virtual_machine": "size",
        "azurerm_virtual_machine azurerm_kubernetes_cluster_node_pool": "vm_size",
        "azurerm_linux_virtual_machine_scale_set azurerm_windows_virtual_machine_scale_set": "sku",
        "azurerm_kubernetes_cluster": "default_node_pool.vm_size",
        """azurerm_mysql_flexible_server azurerm_postgresql_flexible_server
        azurerm_postgresql_server azurerm_mysql_server
        azurerm_orchestrated_virtual_machine_scale_set""": "sku_name",
    },
    regions="location",
)
