"""Large AWS plans, shaped as `show -json` prints them, made without an engine."""

import json
from dataclasses import dataclass, field

PROVIDER = "registry.opentofu.org/hashicorp/aws"
ACCOUNT = "123456789012"
DATABASE = "aws_db_instance.orders"

# Of every twenty changes of a type.
_ACTIONS = ["create"] * 9 + ["update"] * 9 + ["replace", "delete"]


@dataclass
class _Resource:
    type: str
    name: str
    values: dict
    edit: dict = field(default_factory=dict)
    forcing: str = "name"
    needs: dict = field(default_factory=dict)  # An argument, and the resource that it refers to.
    sensitive: dict = field(default_factory=dict)

    @property
    def address(self):
        return f"{self.type}.{self.name}"


def aws_plan(changes: int, *, one_destroy: bool = False) -> bytes:
    """`changes` distinct changes. With `one_destroy`, that many creates and a deleted DATABASE."""
    entries = [
        (
            _KINDS[number % len(_KINDS)](number),
            "create" if one_destroy else _ACTIONS[number // len(_KINDS) % len(_ACTIONS)],
        )
        for number in range(changes)
    ]
    if one_destroy:
        entries.insert(changes * 2 // 3, (_database(), "delete"))
    planned = [(resource, _change(resource, action)) for resource, action in entries]
    staying = [resource for resource, change in planned if change["after"]]
    plan = {
        "format_version": "1.2",
        "terraform_version": "1.10.6",
        "planned_values": _values(planned, "after"),
        "resource_changes": [_entry(resource, change) for resource, change in planned],
        "prior_state": {"format_version": "1.0", "values": _values(planned, "before")},
        "configuration": {
            "provider_config": {"aws": {"name": "aws", "full_name": PROVIDER}},
            "root_module": {"resources": [_configured(resource) for resource in staying]},
        },
        "errored": False,
    }
    return json.dumps(plan, separators=(",", ":")).encode()


def _tags(number, release="r1"):
    return {"Name": f"service-{number}", "Release": release}


def _group(number):
    def rule(port):
        network = f"10.{number // 250 % 250}.{number % 250}.0/24"
        unset = {
            "ipv6_cidr_blocks": [],
            "prefix_list_ids": [],
            "security_groups": [],
            "self": False,
        }
        ports = {"from_port": port, "to_port": port, "protocol": "tcp"}
        return ports | unset | {"cidr_blocks": [network], "description": f"Clients of {number}"}

    values = {"name": f"service-{number}", "vpc_id": "vpc-0a1b2c3d", "ingress": [rule(443)]}
    values |= {"description": "Managed by OpenTofu", "egress": [rule(5432)], "tags": _tags(number)}
    edit = {"ingress": [rule(443), rule(8000 + number % 1000)]}
    return _Resource("aws_security_group", f"group_{number}", values, edit)


def _instance(number):
    values = {
        "ami": f"ami-{number:08x}",
        "instance_type": "t3.small",
        "metadata_options": [{"http_endpoint": "enabled", "http_tokens": "required"}],
        "monitoring": True,
        "subnet_id": f"subnet-{number % 12:017x}",
        "root_block_device": [{"encrypted": True, "volume_size": 20}],
        "tags": _tags(number),
    }
    edit = {"root_block_device": [{"encrypted": True, "volume_size": 21 + number}]}
    needs = {"vpc_security_group_ids": f"aws_security_group.group_{number - 1}"}
    return _Resource("aws_instance", f"server_{number}", values, edit, "ami", needs)


def _bucket(number):
    values = {"bucket": f"assets-{number}", "force_destroy": False, "tags": _tags(number)}
    edit = {"tags": _tags(number, f"r2.{number}")}
    return _Resource("aws_s3_bucket", f"assets_{number}", values, edit, "bucket")


def _policy(number):
    def document(*actions):
        objects = f"arn:aws:s3:::assets-{number - 1}/*"
        statement = {"Action": actions, "Effect": "Allow", "Resource": objects}
        return json.dumps({"Statement": [statement], "Version": "2012-10-17"})

    values = {"name": f"reader-{number}", "path": "/", "policy": document("s3:GetObject")}
    values |= {"description": f"Reads the assets of service {number}"}
    edit = {"policy": document("s3:GetObject", "s3:PutObject"), "path": f"/team-{number}/"}
    needs = {"policy": f"aws_s3_bucket.assets_{number - 1}"}
    return _Resource("aws_iam_policy", f"reader_{number}", values, edit, needs=needs)


def _queue(number):
    values = {
        "name": f"jobs-{number}",
        "fifo_queue": False,
        "kms_master_key_id": None,
        "message_retention_seconds": 345600,
        "sqs_managed_sse_enabled": True,
        "tags": _tags(number),
    }
    edit = {"message_retention_seconds": 345601 + number}
    return _Resource("aws_sqs_queue", f"jobs_{number}", values, edit)


def _record(number):
    values = {
        "name": f"app-{number}.example.com",
        "type": "A",
        "ttl": 300,
        "zone_id": "Z0123456789ABC",
        "records": [f"10.1.{number // 250 % 250}.{number % 250}"],
    }
    edit = {"records": [f"10.2.{number // 250 % 250}.{number % 250}"]}
    needs = {"records": f"aws_instance.server_{number - 4}"}
    return _Resource("aws_route53_record", f"app_{number}", values, edit, needs=needs)


def _parameter(number):
    values = {"name": f"/app/{number}/token", "type": "SecureString", "value": f"t0ken-{number}-a"}
    values |= {"tier": "Standard"}
    edit = {"value": f"t0ken-{number}-b"}
    return _Resource(
        "aws_ssm_parameter", f"token_{number}", values, edit, sensitive={"value": True}
    )


def _database():
    values = {"identifier": "orders", "engine": "postgres", "storage_encrypted": True}
    return _Resource(*DATABASE.split("."), values)


_KINDS = [_group, _instance, _bucket, _policy, _queue, _record, _parameter]


def _change(resource, action):
    service = resource.type.split("_")[1]
    identity = {
        "id": resource.name.replace("_", "-"),
        "arn": f"arn:aws:{service}:eu-west-1:{ACCOUNT}:{resource.name}",
    }
    after = _as_the_provider_fills_in(resource.values)
    before = after | identity
    change = {"actions": [action], "after_unknown": dict.fromkeys(identity, True)}
    if action == "create":
        before = None
    elif action == "update":
        after, change["after_unknown"] = _as_the_provider_fills_in(before | resource.edit), {}
    elif action == "delete":
        after, change["after_unknown"] = None, {}
    else:
        after = after | {resource.forcing: f"{after[resource.forcing]}-v2"}
        change |= {"actions": ["delete", "create"], "replace_paths": [[resource.forcing]]}
    return change | {
        "before": before,
        "after": after,
        "before_sensitive": _mask(before) | resource.sensitive if before else False,
        "after_sensitive": _mask(after) | resource.sensitive if after else False,
    }


def _as_the_provider_fills_in(values):
    filled = values | {"region": "eu-west-1"}
    if "tags" in values:
        filled["tags_all"] = values["tags"] | {"Environment": "prod", "ManagedBy": "opentofu"}
    return filled


def _mask(value):
    if isinstance(value, list):
        return [_mask(item) for item in value]
    if isinstance(value, dict):
        return {key: _mask(item) for key, item in value.items() if isinstance(item, dict | list)}
    return False


def _heading(resource):
    return {
        "address": resource.address,
        "mode": "managed",
        "type": resource.type,
        "name": resource.name,
    }


def _entry(resource, change):
    entry = _heading(resource) | {"provider_name": PROVIDER, "change": change}
    if "replace_paths" in change:
        entry["action_reason"] = "replace_because_cannot_update"
    elif not change["after"]:
        entry["action_reason"] = "delete_because_no_resource_config"
    return entry


def _values(planned, side):
    resources = []
    for resource, change in planned:
        if change[side]:
            shown = _heading(resource) | {"provider_name": PROVIDER, "schema_version": 0}
            shown |= {"values": change[side], "sensitive_values": change[f"{side}_sensitive"]}
            if side == "before" and resource.needs:
                shown["depends_on"] = list(resource.needs.values())
            resources.append(shown)
    return {"root_module": {"resources": resources}}


def _configured(resource):
    expressions = {
        argument: {"constant_value": value}
        for argument, value in resource.values.items()
        if value is not None and argument not in resource.sensitive
    }
    for argument, address in resource.needs.items():
        expressions[argument] = {"references": [f"{address}.id", address]}
    return _heading(resource) | {"provider_config_key": "aws", "expressions": expressions}
