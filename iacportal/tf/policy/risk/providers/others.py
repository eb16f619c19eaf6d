"""Any other provider. Its types are recognised by how their names end."""

from iacportal.tf.policy.risk.data_loss import kafka_retention
from iacportal.tf.policy.risk.knowledge import Tables
from iacportal.tf.policy.risk.lockouts import Authoritative
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.settings import DELETION, Protection, Public

_RARER_LOCKS = """deletion_protection_enabled termination_protection
    termination_protection_enabled"""

TABLES = Tables(
    critical={
        "database": """*_database *_database_cluster *_db_instance *_db_system mongodbatlas_*cluster
            postgresql_schema snowflake_schema snowflake_table""",
        "disk": "*_volume *_volume_v[23] *_disk",
        "bucket": "*_bucket",
        "stream": "kafka_topic *_kafka_topic",
        "address": "*_floating_ip *_reserved_ip *_public_ip *_eip",
        "DNS entry": """*_dns_zone *_dns_record dns_*_record_set cloudflare_zone cloudflare_record
            digitalocean_domain digitalocean_record""",
        "network": "*_vpc *_vcn *_subnet hcloud_network",
        "instance": """*_compute_instance *_compute_instance_v2 *_virtual_machine hcloud_server
            digitalocean_droplet linode_instance oci_core_instance""",
        "cluster": "*_kubernetes_cluster",
        "identity": "*_service_account",
        "key": "*_kms_key tls_private_key",
        "secret": "vault_mount vault_*_secret vault_kv_secret_v2",
        "registry": "*_container_registry",
        "repository": "github_repository gitlab_project *_git_repository bitbucket_repository",
        "resource container": "azuredevops_project",
    },
    checks=[
        {
            "*": [
                Protection(DELETION, "deletion_protection delete_protection"),
                *(Protection(DELETION, name, if_offered=True) for name in _RARER_LOCKS.split()),
            ],
            "kafka_topic confluent_kafka_topic": kafka_retention("config"),
            "github_repository": [Public("visibility", "public", on_create=False)],
            "github_team_members": [
                Authoritative(
                    "the whole list of a team's members",
                    "members.username",
                    parent=Parent("github_team", "team_id"),
                    emptied_by_delete=True,
                    one_may_leave=True,
                    instead="github_team_membership",
                )
            ],
            "github_repository_collaborators": [
                Authoritative(
                    "the whole list of a repository's collaborators",
                    "user.username team.team_id",
                    parent=Parent("github_repository", "repository"),
                    emptied_by_delete=True,
                    one_may_leave=True,
                    instead="github_repository_collaborator",
                )
            ],
            "gitlab_project": [Public("visibility_level", "public", on_create=False)],
        }
    ],
)
