"""Microsoft Azure: settings that decide how long data is kept, and in how many copies."""

from iacportal.tf.policy.risk.data_loss import Copies, Hold, Parts, Retention, lifetime
from iacportal.tf.policy.risk.expiry import Expiry
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.subject import Check

_DELETIONS = (
    "base_blob.delete_after_days_since_modification_greater_than",
    "base_blob.delete_after_days_since_last_access_time_greater_than",
    "base_blob.delete_after_days_since_creation_greater_than",
    "snapshot.delete_after_days_since_creation_greater_than",
    "version.delete_after_days_since_creation",
)
_TIERS = ("daily", "weekly", "monthly", "yearly")
_GEO_REDUNDANT = "(ra)?gz?rs|geo(redundant|zone)?"

DATA_LOSS: dict[str, list[Check]] = {
    "azurerm_storage_management_policy": [
        Expiry(
            "rule",
            f"actions.{age}",
            "filters.prefix_match",
            "filters.blob_types",
            "filters.match_blob_index_tag",
            only={f"actions.{age}": r"\d+"},  # -1 stands for never, and 0 for at once.
            unless={"enabled": "false"},
            parent=Parent("azurerm_storage_account", "storage_account_id"),
        )
        for age in _DELETIONS
    ],
    "azurerm_storage_account": [
        Retention("blob_properties.delete_retention_policy.days"),
        Retention("blob_properties.container_delete_retention_policy.days"),
        Retention("blob_properties.restore_policy.days"),
        Retention("share_properties.retention_policy.days"),
        lifetime("blob_properties.change_feed_retention_in_days"),
        Hold("immutability_policy.period_since_creation_in_days"),
        Copies("account_replication_type", _GEO_REDUNDANT),
    ],
    "azurerm_storage_container_immutability_policy": [Hold("immutability_period_in_days")],
    """azurerm_cosmosdb_sql_container azurerm_cosmosdb_gremlin_graph
    azurerm_cosmosdb_cassandra_table""": [lifetime("default_ttl")],
    "azurerm_cosmosdb_mongo_collection": [lifetime("default_ttl_seconds")],
    """azurerm_cosmosdb_sql_container azurerm_cosmosdb_gremlin_graph
    azurerm_cosmosdb_cassandra_table azurerm_cosmosdb_mongo_collection""": [
        Retention("analytical_storage_ttl", forever="-1", unset=0)
    ],
    "azurerm_cosmosdb_account": [
        Parts("geo_location.location"),
        Retention("backup.retention_in_hours", zero_is_off=True),
        Retention("backup.tier"),
        Copies("backup.storage_redundancy", _GEO_REDUNDANT),
    ],
    "azurerm_kusto_database": [lifetime("soft_delete_period")],
    """azurerm_log_analytics_workspace azurerm_application_insights
    azurerm_log_analytics_workspace_table azurerm_log_analytics_workspace_table_custom_log""": [
        Retention("retention_in_days")
    ],
    "azurerm_log_analytics_workspace_table azurerm_log_analytics_workspace_table_custom_log": [
        Retention("total_retention_in_days")
    ],
    "azurerm_*_extended_auditing_policy": [lifetime("retention_in_days")],
    "azurerm_network_watcher_flow_log": [lifetime("retention_policy.days")],
    "azurerm_eventhub": [
        Retention("message_retention"),
        Retention("retention_description.retention_time_in_hours"),
    ],
    "azurerm_iothub": [Retention("event_hub_retention_in_days")],
    "azurerm_eventgrid_namespace_topic": [Retention("event_retention_in_days")],
    "azurerm_servicebus_queue azurerm_servicebus_topic azurerm_servicebus_subscription": [
        lifetime("default_message_ttl"),
        lifetime("auto_delete_on_idle"),
    ],
    "azurerm_container_registry": [
        lifetime("retention_policy_in_days"),
        Parts("georeplications.location"),
    ],
    "azurerm_app_configuration": [Parts("replica.location")],
    """azurerm_postgresql_server azurerm_mysql_server azurerm_mariadb_server
    azurerm_mysql_flexible_server azurerm_postgresql_flexible_server""": [
        Retention("backup_retention_days")
    ],
    "azurerm_mysql_flexible_server azurerm_postgresql_flexible_server": [
        Copies("high_availability.mode", ".+")
    ],
    "azurerm_mssql_database": [
        Retention("short_term_retention_policy.retention_days"),
        Copies("read_replica_count"),
    ],
    "azurerm_mssql_database azurerm_mssql_elasticpool": [Copies("zone_redundant", "true")],
    "azurerm_mssql_managed_instance": [Copies("zone_redundant_enabled", "true")],
    "azurerm_mssql_virtual_machine": [Retention("auto_backup.retention_period_in_days")],
    "azurerm_mssql_database azurerm_mssql_managed_instance": [
        Copies("storage_account_type", _GEO_REDUNDANT)
    ],
    "azurerm_mssql_managed_database": [Retention("short_term_retention_days")],
    "azurerm_mssql_database azurerm_mssql_managed_database": [
        Retention(f"long_term_retention_policy.{tier}_retention") for tier in _TIERS[1:]
    ],
    "azurerm_backup_policy_vm azurerm_backup_policy_file_share": [
        Retention(f"retention_{tier}.count", unset=0) for tier in _TIERS
    ],
    "azurerm_backup_policy_vm_workload": [
        Retention(f"{name}.count", unset=0, within="protection_policy", key="policy_type")
        for name in ("simple_retention", *(f"retention_{tier}" for tier in _TIERS))
    ],
    "azurerm_data_protection_backup_vault": [Retention("retention_duration_in_days")],
    "azurerm_recovery_services_vault": [Copies("storage_mode_type", _GEO_REDUNDANT)],
    "azurerm_redis_cache": [Copies("replicas_per_primary"), Copies("replicas_per_master")],
    "azurerm_search_service": [Copies("replica_count")],
    "azurerm_backup_policy_vm": [Retention("instant_restore_retention_days")],
    "azurerm_data_protection_backup_policy_*": [
        Retention("default_retention_duration"),
        Retention("operational_default_retention_duration"),
        Retention("vault_default_retention_duration"),
        Retention("default_retention_rule.life_cycle.duration"),
    ],
    "azurerm_data_protection_backup_policy_disk": [
        Retention("duration", within="retention_rule", key="name")
    ],
    """azurerm_data_protection_backup_policy_*_flexible_server
    azurerm_data_protection_backup_policy_blob_storage
    azurerm_data_protection_backup_policy_kubernetes_cluster""": [
        Retention("life_cycle.duration", within="retention_rule", key="name")
    ],
    "azurerm_site_recovery_replication_policy azurerm_site_recovery_vmware_replication_policy": [
        Retention("recovery_point_retention_in_minutes")
    ],
    "azurerm_netapp_backup_policy": [Retention(f"{tier}_backups_to_keep") for tier in _TIERS[:3]],
    "azurerm_netapp_snapshot_policy": [
        Retention(f"{tier}_schedule.snapshots_to_keep", unset=0) for tier in ("hourly", *_TIERS[:3])
    ],
    """azurerm_linux_web_app azurerm_windows_web_app azurerm_linux_function_app
    azurerm_windows_function_app""": [
        Retention("backup.schedule.retention_period_days", forever="0")
    ],
    "azurerm_key_vault": [Retention("soft_delete_retention_days")],
    "azurerm_shared_image_version": [Parts("target_region.name")],
}
