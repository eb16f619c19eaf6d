"""Changes for the risk rules to judge, in few words."""

import json

from iacportal.tf.policy.risk import risk_findings
from iacportal.tf.policy.rules import RuleOptions
from tests.tf.plans import plan_of, resource

WORLD, OFFICE = "0.0.0.0/0", "203.0.113.0/24"
STRICT = RuleOptions(
    required_tags=("Owner",),
    allowed_regions=("eu-west-1", "West Europe", "europe-*"),
    allowed_instance_sizes=("t3.*", "e2-small"),
    require_deletion_protection=True,
)


def create(kind, after, **change):
    return resource(None, after, actions=["create"], address=f"{kind}.a", **change)


def update(kind, before, after, **change):
    return resource(before, after, address=f"{kind}.a", **change)


def replace(kind, before, after, **change):
    return update(kind, before, after, actions=["delete", "create"], **change)


def delete(kind, before=None):
    return resource(before or {}, None, actions=["delete"], address=f"{kind}.a")


def flip(kind, path, old, new):
    def nested(value):
        *blocks, name = path.split(".")
        side = {name: value}
        for block in reversed(blocks):
            side = {block: [side]}
        return side

    return update(kind, nested(old), nested(new))


def findings(*changes, options=None, **fields):
    return list(risk_findings(plan_of(*changes, **fields), options=options or RuleOptions()))


def rules(*changes, **fields):
    return [finding.rule for finding in findings(*changes, **fields)]


def coded(change, **expressions):
    """The configuration of a plan with one change."""
    block = {"address": change["address"], "mode": "managed", "expressions": expressions}
    return {"root_module": {"resources": [block]}}


def port(first, *sources, last=None, protocol="tcp", **more):
    ports = {"from_port": first, "to_port": last or first, "protocol": protocol}
    return {**ports, "cidr_blocks": sources, **more}


def group(before, after):
    if before is None:
        return create("aws_security_group", {"ingress": after})
    return update("aws_security_group", {"ingress": before}, {"ingress": after})


def nsg_rule(source, ports, access="Allow", direction="Inbound", protocol="Tcp"):
    rule = {"source_address_prefix": source, "destination_port_range": ports, "protocol": protocol}
    return rule | {"access": access, "direction": direction, "destination_port_ranges": []}


def firewall(*ports, **more):
    return create(
        "google_compute_firewall", {"allow": [{"protocol": "tcp", "ports": ports}], **more}
    )


def service(number, annotations=None, **spec):
    spec = {"type": "LoadBalancer", "port": [{"port": number}], **spec}
    after = {"metadata": [{"annotations": annotations}], "spec": [spec]}
    return create("kubernetes_service_v1", after)


def allow(action=None, resource="*", **more):
    return {"Effect": "Allow", "Action": action, "Resource": resource, **more}


def document(statement):
    return {"policy": json.dumps({"Statement": statement})}


def policy(statement, before=None, kind="aws_iam_policy"):
    if before is None:
        return create(kind, document(statement))
    return update(kind, document(before), document(statement))


def on_new_bucket(statement):
    return create("aws_s3_bucket_policy", document(statement), after_unknown={"bucket": True})


def anyone_if(operator, key, value):
    return policy(allow("sqs:SendMessage", Principal="*", Condition={operator: {key: value}}))


def github_trust(**conditions):
    issuer = "token.actions.githubusercontent.com"
    statement = allow(
        "sts:AssumeRoleWithWebIdentity",
        Principal={"Federated": f"arn:aws:iam::111122223333:oidc-provider/{issuer}"},
        Condition={"StringLike": {f"{issuer}:{key}": each for key, each in conditions.items()}},
    )
    return create("aws_iam_role", {"assume_role_policy": document(statement)["policy"]})


def binding(role, *members):
    return {"role": role, "members": members}


def role_binding(role, name):
    after = {"role_ref": [{"name": role}], "subject": [{"name": name}]}
    return create("kubernetes_cluster_role_binding", after)


def manifest(kind, **body):
    return {"manifest": {"kind": kind, **body}}


SSH, MANAGED = port(22, WORLD), "arn:aws:iam::aws:policy/"


def named(case):
    return case if isinstance(case, str) else case["type"]
