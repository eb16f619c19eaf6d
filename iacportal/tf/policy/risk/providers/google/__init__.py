"""Google Cloud."""

from iacportal.tf.policy.risk.knowledge import Guard, Tables
from iacportal.tf.policy.risk.providers.google.access import GRANTS, INGRESS, LOCKOUTS, PUBLIC
from iacportal.tf.policy.risk.providers.google.data_loss import DATA_LOSS
from iacportal.tf.policy.risk.providers.google.protections import PROTECTIONS
from iacportal.tf.policy.risk.settings import BACKUPS, DELETION, LOGGING

# Types and paths that only older or newer versions of the provider have, and only its beta.
OLDER_VERSIONS = """google_sql_database_instance.settings.ip_configuration.require_ssl
    google_compute_subnetwork.enable_flow_logs"""
NEWER_VERSIONS = "google_workbench_instance.enable_deletion_protection"
BETA_ONLY = "google_firebase_database_instance"

_CRITICAL = {
    "database": """google_sql_database_instance google_sql_database google_spanner_instance
        google_spanner_database google_bigtable_instance google_bigtable_table
        google_bigquery_dataset google_bigquery_table google_firestore_database
        google_alloydb_cluster google_alloydb_instance google_redis_instance google_redis_cluster
        google_memorystore_instance google_firebase_database_instance
        google_dataproc_metastore_service google_healthcare_dataset google_healthcare_*_store
        google_oracle_database_autonomous_database google_oracle_database_db_system
        google_vertex_ai_featurestore google_vertex_ai_feature_online_store google_vertex_ai_index
        google_discovery_engine_data_store google_looker_instance""",
    "disk": """google_compute_disk google_compute_region_disk google_filestore_instance
        google_netapp_volume google_lustre_instance google_parallelstore_instance""",
    "bucket": "google_storage_bucket",
    "stream": "google_managed_kafka_cluster google_managed_kafka_topic",
    "queue": "google_cloud_tasks_queue",
    "topic": "google_pubsub_topic google_pubsub_lite_topic",
    "subscription": "google_pubsub_subscription google_pubsub_lite_subscription",
    "backup": """google_compute_snapshot google_backup_dr_backup_vault google_alloydb_backup
        google_filestore_backup google_netapp_backup google_netapp_backup_vault
        google_filestore_snapshot google_netapp_volume_snapshot google_compute_instant_snapshot""",
    "log store": "google_logging_*_bucket_config",
    "address": "google_compute_address google_compute_global_address",
    "DNS entry": "google_dns_managed_zone google_dns_record_set",
    "network": """google_compute_network google_compute_subnetwork google_compute_router
        google_compute_router_nat google_compute_network_peering google_compute_vpn_tunnel
        google_compute_*vpn_gateway google_compute_interconnect_attachment
        google_service_networking_connection""",
    "forwarding rule": "google_compute_forwarding_rule google_compute_global_forwarding_rule",
    "instance": """google_compute_instance google_compute_instance_from_template
        google_compute_*instance_group_manager google_container_node_pool
        google_workbench_instance google_notebooks_instance""",
    "cluster": "google_container_cluster google_dataproc_cluster google_composer_environment",
    "identity": """google_service_account google_iam_workload_identity_pool
        google_iam_workload_identity_pool_provider google_cloud_identity_group
        google_iam_workforce_pool google_iam_workforce_pool_provider
        google_identity_platform_tenant""",
    "key": """google_kms_key_ring google_kms_crypto_key google_kms_crypto_key_version
        google_service_account_key google_kms_ekm_connection google_storage_hmac_key""",
    "certificate authority": "google_privateca_certificate_authority google_privateca_ca_pool",
    "secret": """google_secret_manager_secret google_secret_manager_regional_secret
        google_secret_manager_secret_version google_secret_manager_regional_secret_version""",
    "registry": "google_artifact_registry_repository google_container_registry",
    "repository": "google_sourcerepo_repository google_secure_source_manager_repository",
    "resource container": "google_project google_folder",
}

TABLES = Tables(
    critical=_CRITICAL,
    checks=[INGRESS, GRANTS, PUBLIC, LOCKOUTS, PROTECTIONS, DATA_LOSS],
    guards={
        "google_logging_*_sink google_*_iam_audit_config": Guard(LOGGING),
        "google_resource_manager_lien": Guard(DELETION),
        "google_compute_*disk_resource_policy_attachment": Guard(BACKUPS, "disk"),
        "google_*_backup_schedule google_*_backup_plan": Guard(BACKUPS, "database"),
        "google_backup_dr_backup_plan_association": Guard(BACKUPS, "resource"),
        "google_compute_disk_async_replication": Guard(BACKUPS, "primary_disk"),
        "google_netapp_volume_replication": Guard(BACKUPS, "volume_name"),
    },
    sizes={
        "google_compute_instance google_compute_*instance_template": "machine_type",
        "google_container_cluster google_container_node_pool": "node_config.machine_type",
        "google_sql_database_instance": "settings.tier",
    },
    tags="labels terraform_labels effective_labels resource_labels settings.user_labels",
    regions="region location zone",
)
