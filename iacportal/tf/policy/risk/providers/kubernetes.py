"""Kubernetes and Helm. A type stands for its `_v1` twin too."""

from iacportal.tf.policy.risk.grants import Grant, RoleRules
from iacportal.tf.policy.risk.ingress import Ingress
from iacportal.tf.policy.risk.knowledge import Tables
from iacportal.tf.policy.risk.lockouts import Authoritative
from iacportal.tf.policy.risk.settings import DELETION, ENCRYPTION, Protection, Public

_OWNERS = "cluster-admin|admin"
_PUBLIC = "system:(anonymous|unauthenticated|authenticated|serviceaccounts)"
_INTERNAL = r".*(internal': '(?!false)|(scheme|load-balancer-type)': 'internal').*"


def _load_balancer(metadata: str, spec: str, ranges: str, ports: str) -> Ingress:
    return Ingress(
        f"{spec}.{ranges}",
        ports_within=f"{spec}.{ports}",
        ports="port",
        only={f"{spec}.type": "LoadBalancer"},
        unless={f"{metadata}.annotations": _INTERNAL},
        open_unless="",
    )


def _subjects(path: str) -> Authoritative:
    what = "the whole list of a binding's subjects"
    return Authoritative(what, path, one_may_leave=True, one_may_change=True)


def _aws_auth(within: str) -> Authoritative:
    """EKS reads from this ConfigMap who may use the cluster, its nodes included."""
    return Authoritative(
        "the list of all who may use an EKS cluster",
        f"{within}data.mapRoles {within}data.mapUsers",
        member_pattern=r"arn:[\w+=,.@:/-]+",
        even_if_new=True,
        emptied_by_delete=True,
        one_may_leave=True,
        instead="aws_eks_access_entry",
        only={f"{within}metadata.name": "aws-auth"},
    )


TABLES = Tables(
    critical={
        "namespace": "kubernetes_namespace */Namespace",
        "disk": """kubernetes_persistent_volume kubernetes_persistent_volume_claim
            */PersistentVolume */PersistentVolumeClaim""",
        "instance": "kubernetes_stateful_set */StatefulSet",
        "secret": "kubernetes_secret */Secret */SealedSecret",
        "identity": "kubernetes_service_account */ServiceAccount",
        "Helm release": "helm_release",
        "resource container": "*/CustomResourceDefinition",
    },
    checks=[
        {
            "kubernetes_role kubernetes_cluster_role": [RoleRules("rule", "verbs", "resources")],
            "kubernetes_manifest/*Role": [RoleRules("manifest.rules", "verbs", "resources")],
            "kubernetes_role_binding kubernetes_cluster_role_binding": [
                Grant("role_ref.name", "subject.name", _OWNERS, _PUBLIC),
                _subjects("subject.name"),
            ],
            "kubernetes_manifest/*RoleBinding": [
                Grant("roleRef.name", "subjects.name", _OWNERS, _PUBLIC, within="manifest"),
                _subjects("manifest.subjects.name"),
            ],
            "kubernetes_service": [
                _load_balancer("metadata", "spec", "load_balancer_source_ranges", "port"),
                Public("spec.type", "LoadBalancer", on_create=False),
            ],
            "kubernetes_manifest/Service": [
                _load_balancer(
                    "manifest.metadata", "manifest.spec", "loadBalancerSourceRanges", "ports"
                ),
                Public("manifest.spec.type", "LoadBalancer", on_create=False),
            ],
            "kubernetes_network_policy": [
                Ingress("from.ip_block.cidr", "spec.ingress", ports="ports.port")
            ],
            "kubernetes_manifest/NetworkPolicy": [
                Ingress("from.ipBlock.cidr", "manifest.spec.ingress", ports="ports.port")
            ],
            "kubernetes_persistent_volume": [
                Protection(DELETION, "spec.persistent_volume_reclaim_policy", "delete|recycle")
            ],
            "kubernetes_manifest/PersistentVolume": [
                Protection(
                    DELETION, "manifest.spec.persistentVolumeReclaimPolicy", "delete|recycle"
                )
            ],
            "kubernetes_config_map kubernetes_config_map_v1_data": [_aws_auth("")],
            "kubernetes_manifest/ConfigMap": [_aws_auth("manifest.")],
            "kubernetes_stateful_set": [
                Protection(
                    DELETION,
                    f"spec.persistent_volume_claim_retention_policy.{when}",
                    "delete",
                    on_by_default=True,
                )
                for when in ("when_deleted", "when_scaled")
            ],
            "kubernetes_manifest/StatefulSet": [
                Protection(
                    DELETION,
                    f"manifest.spec.persistentVolumeClaimRetentionPolicy.{when}",
                    "delete",
                    on_by_default=True,
                )
                for when in ("whenDeleted", "whenScaled")
            ],
            "kubernetes_storage_class": [
                Protection(DELETION, "reclaim_policy", "delete"),
                Protection(ENCRYPTION, "parameters.encrypted"),
            ],
        }
    ],
    tags="metadata.labels",
    regions="",
)
