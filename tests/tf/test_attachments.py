import json

import pytest

from iacportal.tf.formats.origin import Origin
from iacportal.tf.review.drift import false_drift, real_drift
from iacportal.tf.review.plan_review import review_plan
from tests.tf.plans import outline, plan_of, resource

API = "https://www.googleapis.com/compute/v1/"
NETWORK = "/subscriptions/1/resourceGroups/shop/providers/Microsoft.Network/virtualNetworks/a"
PERIMETER = "google_access_context_manager_service_perimeter"
LEVEL = "google_access_context_manager_access_level"
ROLE = {"name": "web", "id": "web"}
ATTACHMENT = ("aws_iam_role_policy_attachment", {"role": "web", "policy_arn": "arn:own"})


def port(number, *ranges, **others):
    sources = {"cidr_blocks": [*ranges], "security_groups": [], "self": False}
    return {"from_port": number, "to_port": number, "protocol": "tcp", **sources, **others}


def policy(*members):
    return json.dumps({"bindings": [{"role": "roles/viewer", "members": members}]})


# The parent, its attribute, the child, the child's entry, and a stranger's that looks like it.
# fmt: off
ENTRIES = [
    ("aws_iam_role", ROLE, "managed_policy_arns", *ATTACHMENT, "arn:own", "arn:admin"),
    ("aws_iam_role", ROLE, "inline_policy",
     "aws_iam_role_policy", {"role": "web", "name": "a", "policy": '{"b": 1, "a": 2}'},
     {"name": "a", "policy": '{"a":2,"b":1}'}, {"name": "a", "policy": '{"a":3}'}),
    ("aws_security_group", {"id": "sg-1"}, "ingress",
     "aws_security_group_rule",
     {"security_group_id": "sg-1", "type": "ingress", **port(443, "10.0.0.0/8")},
     port(443, "10.0.0.0/8"), port(22, "10.0.0.0/8")),
    ("aws_security_group", {"id": "sg-1"}, "egress",
     "aws_vpc_security_group_egress_rule",
     {"security_group_id": "sg-1", "ip_protocol": "-1", "referenced_security_group_id": "sg-1"},
     port(0, protocol="-1", self=True), port(0, protocol="-1", security_groups=["sg-2"])),
    ("aws_network_acl", {"id": "acl-1"}, "ingress",
     "aws_network_acl_rule",
     {"network_acl_id": "acl-1", "rule_number": 9, "rule_action": "deny", "protocol": "all"},
     {"rule_no": 9, "action": "deny", "protocol": "-1"},
     {"rule_no": 9, "action": "allow", "protocol": "-1"}),
    ("aws_route_table", {"id": "rtb-1"}, "route",
     "aws_route",
     {"route_table_id": "rtb-1", "destination_cidr_block": "0.0.0.0/0", "nat_gateway_id": "nat-1"},
     {"cidr_block": "0.0.0.0/0", "nat_gateway_id": "nat-1", "gateway_id": ""},
     {"cidr_block": "0.0.0.0/0", "gateway_id": "igw-1"}),
    ("aws_s3_bucket", {"bucket": "b"}, "lifecycle_rule",
     "aws_s3_bucket_lifecycle_configuration",
     {"bucket": "b", "rule": [{"id": "a", "status": "Enabled", "expiration": [{"days": 90}]}]},
     {"id": "a", "enabled": True, "expiration": [{"days": 90, "date": ""}], "transition": []},
     {"id": "a", "enabled": True, "expiration": [{"days": 1}]}),
    ("aws_autoscaling_group", {"name": "web"}, "traffic_source",
     "aws_autoscaling_attachment", {"autoscaling_group_name": "web", "lb_target_group_arn": "a"},
     {"identifier": "a", "type": "elbv2"}, {"identifier": "b", "type": "elbv2"}),
    ("aws_lb_target_group", {"arn": "t"}, "load_balancer_arns",
     "aws_lb_listener", {"load_balancer_arn": "a", "default_action": [{"target_group_arn": "t"}]},
     "a", "b"),
    ("azurerm_network_security_group", {"name": "a", "resource_group_name": "Shop"},
     "security_rule", "azurerm_network_security_rule",
     {"network_security_group_name": "a", "resource_group_name": "shop", "name": "r",
      "source_address_prefix": "10.0.0.0/8"},
     {"name": "r", "source_address_prefix": "10.0.0.0/8"},
     {"name": "r", "source_address_prefix": "*"}),
    ("azurerm_virtual_network", {"name": "a"}, "subnet",
     "azurerm_subnet", {"virtual_network_name": "a", "name": "s", "address_prefixes": ["a"]},
     {"name": "s", "address_prefixes": ["a"], "security_group": ""},
     {"name": "s", "address_prefixes": ["a"], "security_group": "by-hand"}),
    ("azurerm_route_table", {"id": NETWORK.lower()}, "subnets",
     "azurerm_subnet_route_table_association", {"route_table_id": NETWORK, "subnet_id": "a"},
     "a", "b"),
    ("azurerm_key_vault", {"id": "v"}, "access_policy",
     "azurerm_key_vault_access_policy",
     {"key_vault_id": "v", "object_id": "o", "key_permissions": ["Get", "List"]},
     {"object_id": "o", "key_permissions": ["List", "Get"]},
     {"object_id": "o", "key_permissions": ["List", "Get", "Purge"]}),
    ("google_project_iam_binding", {"project": "p", "role": "roles/viewer"}, "members",
     "google_project_iam_member", {"project": "p", "role": "roles/viewer", "member": "user:a"},
     "user:a", "user:b"),
    ("google_bigquery_dataset", {"dataset_id": "d", "project": "p"}, "access",
     "google_bigquery_dataset_iam_member",
     {"dataset_id": "d", "role": "roles/bigquery.dataViewer", "member": "serviceAccount:a"},
     {"role": "READER", "user_by_email": "a"}, {"role": "OWNER", "user_by_email": "a"}),
    ("google_compute_instance", {"name": "i", "id": "projects/p/instances/i"}, "attached_disk",
     "google_compute_attached_disk", {"instance": f"{API}projects/p/instances/i", "disk": "d"},
     {"source": f"{API}projects/p/disks/d"}, {"source": f"{API}projects/p/disks/old-d"}),
    ("google_container_cluster", {"name": "c"}, "node_pool",
     "google_container_node_pool", {"cluster": "c", "name": "a"}, {"name": "a"}, {"name": "b"}),
    ("google_compute_instance", {"name": "i"}, "resource_policies",
     "google_compute_resource_policy_attachment", {"instance": "i", "name": "nightly"},
     f"{API}projects/p/resourcePolicies/nightly", f"{API}projects/p/resourcePolicies/weekly"),
    ("azurerm_linux_virtual_machine_scale_set", {"id": "s"}, "extension",
     "azurerm_virtual_machine_scale_set_extension",
     {"virtual_machine_scale_set_id": "s", "name": "e", "settings": '{"run": "a"}'},
     {"name": "e", "settings": '{"run":"a"}'}, {"name": "e", "settings": '{"run":"b"}'}),
    ("azurerm_iothub", {"name": "h"}, "enrichment",
     "azurerm_iothub_enrichment", {"iothub_name": "h", "key": "k", "value": "a"},
     {"key": "k", "value": "a"}, {"key": "k", "value": "b"}),
    ("azurerm_virtual_desktop_scaling_plan", {"id": "p"}, "host_pool",
     "azurerm_virtual_desktop_scaling_plan_host_pool_association",
     {"scaling_plan_id": "p", "host_pool_id": "a", "enabled": True},
     *({"hostpool_id": each, "scaling_plan_enabled": True} for each in "ab")),
]
# The parent, the child, and the setting as it was, as the child has it, and as a stranger left it.
SETTINGS = [
    ("aws_s3_bucket", {"bucket": "b"}, "aws_s3_bucket_versioning",
     {"bucket": "b", "versioning_configuration": [{"status": "Enabled"}]},
     *({"versioning": [{"enabled": on, "mfa_delete": mfa}]}
       for on, mfa in ((False, False), (True, False), (False, True)))),
    ("aws_s3_bucket", {"bucket": "b"}, "aws_s3_bucket_policy", {"bucket": "b", "policy": '{"a":1}'},
     {"policy": ""}, {"policy": '{"a": 1}'}, {"policy": '{"a": 2}'}),
    ("aws_instance", {"id": "i-1"}, "aws_eip", {"instance": "i-1", "public_ip": "b"},
     *({"public_ip": each, "public_dns": each} for each in "abc")),
    ("aws_subnet", {"id": "s"}, "aws_ec2_tag", {"resource_id": "s", "key": "k", "value": "v"},
     {"tags": None}, {"tags": {"k": "v"}}, {"tags": {"k": "v", "other": "v"}}),
    ("azurerm_lb", {"id": "lb"}, "azurerm_lb_rule",
     {"id": "a", "frontend_ip_configuration_id": "f"},
     *({"frontend_ip_configuration": [{"id": "f", "load_balancer_rules": rules}]}
       for rules in ([], ["a"], ["a", "b"]))),
    ("google_project_iam_policy", {"project": "p"}, "google_project_iam_member",
     {"project": "p", "role": "roles/viewer", "member": "b"},
     *({"policy_data": policy(*members)} for members in ("a", "ab", "abc"))),
    ("google_compute_network_peering", {"network": "a", "peer_network": "b"},
     "google_compute_network_peering", {"network": "b", "peer_network": "a", "state": "ACTIVE"},
     *({"state": each, "state_details": each} for each in ("", "ACTIVE", "INACTIVE"))),
    (PERIMETER, {"name": "p"}, f"{PERIMETER}_ingress_policy",
     {"perimeter": "p", "ingress_from": [{"identities": ["a"]}]},
     *({"status": [{"ingress_policies": [{"ingress_from": [{"identities": [e]}]} for e in who]}]}
       for who in ("", "a", "ab"))),
    (LEVEL, {"name": "l"}, f"{LEVEL}_condition", {"access_level": "l", "regions": ["a"]},
     *({"basic": [{"conditions": [{"regions": [each]} for each in regions]}]}
       for regions in ("x", "xa", "xab"))),
    ("azurerm_storage_account", {"id": "s"}, "azurerm_storage_account_queue_properties",
     {"storage_account_id": "s", "logging": [{"retention_policy_days": 7}]},
     *({"queue_properties": [{"logging": [{"retention_policy_days": n}]}]} for n in (0, 7, 1))),
    ("aws_default_network_acl", {"id": "acl-1"}, "aws_network_acl_association",
     {"network_acl_id": "acl-2", "subnet_id": "a"},
     *({"subnet_ids": [*each]} for each in ("ab", "b", "a"))),
    ("aws_acmpca_certificate_authority", {"arn": "c"},
     "aws_acmpca_certificate_authority_certificate",
     {"certificate_authority_arn": "c", "certificate": "a"},
     *({"certificate": each, "serial": each} for each in ("", "a", "b"))),
]
# fmt: on


def held(kind, values, name="child"):
    return resource(values, values, actions=("no-op",), address=f"{kind}.{name}")


def drifted(kind, identity, was, now, *children, wanted=None, marks=None, **fields):
    was, now, address = identity | was, identity | now, f"{kind}.parent"
    planned = held(kind, now, "parent")
    if wanted:
        planned = resource(now, now | wanted, address=address)
    drift = resource(was, now, address=address, **marks or {})
    return plan_of(planned, *children, resource_drift=[drift], **fields)


def role(was, now, *children, **more):
    sides = ({"managed_policy_arns": each} for each in (was, now))
    return drifted("aws_iam_role", ROLE, *sides, *children, **more)


def rules(plan):
    found = review_plan(plan).findings
    return [each.rule for each in found if each.rule.startswith(("drift", "managed"))]


@pytest.mark.parametrize("case", ENTRIES, ids=lambda case: case[3])
def test_only_the_entry_that_a_child_describes_is_excused(case):
    kind, identity, name, child_kind, values, own, other = case
    child = held(child_kind, values)

    def found(entries, *children):
        return drifted(kind, identity, {name: []}, {name: entries}, *children)

    assert (rules(found([own], child)), real_drift(found([own], child))) == ([], [])
    assert false_drift(found([own], child)) == {f"{kind}.parent": "own_resource"}
    assert rules(found([own])) == rules(found([other], child)) == ["drift"]
    mixed = found([other, own], child)
    assert real_drift(mixed)[0].resource.change.before[name] == [own]
    assert (rules(mixed), false_drift(mixed)) == (["drift"], {})


@pytest.mark.parametrize("case", SETTINGS, ids=lambda case: case[2])
def test_a_setting_is_excused_if_it_is_as_the_child_has_it(case):
    kind, identity, child_kind, values, was, own, other = case
    child = held(child_kind, values)
    assert rules(drifted(kind, identity, was, own, child)) == []
    assert rules(drifted(kind, identity, was, own)) == ["drift"]
    assert rules(drifted(kind, identity, was, other, child)) == ["drift"]


def test_a_range_that_a_stranger_added_to_the_stacks_own_rule_is_drift():
    rule = {"security_group_id": "sg-1", "type": "ingress", **port(22, "10.0.0.0/8")}
    child = held("aws_security_group_rule", rule)
    now = {"ingress": [port(22, "10.0.0.0/8", "0.0.0.0/0")]}
    review = review_plan(drifted("aws_security_group", {"id": "sg-1"}, {"ingress": []}, now, child))
    added = [line.strip() for line in outline(review.drift[0].rows) if "+" in line]
    assert added == ['+ [1] "0.0.0.0/0"']
    wrong_way = {"egress": [port(22, "10.0.0.0/8")]}
    assert rules(drifted("aws_security_group", {"id": "sg-1"}, {}, wrong_way, child)) == ["drift"]


def test_a_pool_does_not_excuse_an_edit_to_the_clusters_own_pool_of_the_same_size():
    was, now = (
        {"node_config": [{"machine_type": "e2-small", "image_type": image}]}
        for image in ("COS_CONTAINERD", "UBUNTU_CONTAINERD")
    )
    pool = held("google_container_node_pool", {"cluster": "a", **was})

    def found(*, has_own_pool):
        cluster = {"name": "a", "remove_default_node_pool": not has_own_pool}
        return rules(drifted("google_container_cluster", cluster, was, now, pool))

    assert (found(has_own_pool=True), found(has_own_pool=False)) == (["drift"], [])


def test_only_a_child_that_the_stack_has_made_for_this_parent_counts():
    kind, values = ATTACHMENT
    imported = held(kind, values)
    imported["change"]["importing"] = {"id": "web/arn:own"}
    for child in (
        held(kind, values | {"role": "other"}),
        held(kind, values) | {"mode": "data"},
        resource(None, values, actions=("create",), address=f"{kind}.child"),
        imported,
    ):
        assert rules(role([], ["arn:own"], child)) == ["drift"]
    configured = [
        {"address": "aws_iam_role.parent", "provider_config_key": "aws"},
        {"address": f"{kind}.child", "provider_config_key": "aws.other_account"},
    ]
    configuration = {"root_module": {"resources": configured}}
    assert rules(role([], ["arn:own"], held(kind, values), configuration=configuration)) == [
        "drift"
    ]


def test_a_refresh_only_plan_finds_the_child_in_its_state():
    child = {"address": f'module.a["x.y"].{ATTACHMENT[0]}.a[0]', "values": ATTACHMENT[1]}
    state = {"values": {"root_module": {"child_modules": [{"resources": [child]}]}}}
    assert rules(role([], ["arn:own"], prior_state=state)) == []


def test_a_removed_entry_is_drift_unless_the_last_apply_had_its_child():
    def after_apply(plan):
        child = {"type": ATTACHMENT[0], "name": "a", "instances": [{"attributes": ATTACHMENT[1]}]}
        state = {"version": 4, "serial": 1, "lineage": "a", "resources": [child]}
        plan.origin = Origin(read_previous_state=json.dumps(state).encode)
        return rules(plan)

    assert rules(role(["arn:own"], [])) == ["drift"]
    assert after_apply(role(["arn:own"], [])) == []
    assert after_apply(role(["arn:own", "arn:other"], [])) == ["drift"]
    assert after_apply(role([], ["arn:own"])) == ["drift"]
    in_code = {"managed_policy_arns": ["arn:own"]}
    assert after_apply(role(["arn:own"], [], wanted=in_code)) == ["drift-overwritten"]


def test_a_parent_that_undoes_its_childs_entry_blames_the_code():
    plan = role([], ["arn:own"], held(*ATTACHMENT), wanted={"managed_policy_arns": []})
    assert rules(plan) == ["managed-twice"]
    [finding] = [each for each in review_plan(plan).findings if each.rule == "managed-twice"]
    assert f"{ATTACHMENT[0]}.child" in finding.message


def test_a_secret_entry_stays_hidden_when_entries_move():
    marks = {"before_sensitive": {"managed_policy_arns": [True]}}
    plan = role(["q7"], ["arn:own", "arn:other"], held(*ATTACHMENT), marks=marks)
    assert "q7" not in str(outline(review_plan(plan).drift[0].rows))
