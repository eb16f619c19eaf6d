"""The rules, routes and associations of AWS networks."""

from collections.abc import Iterator

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.review.attachments.links import Link, Values, entry, picked, value, values_at

_GROUPS = "aws_security_group aws_default_security_group"
_ACLS = "aws_network_acl aws_default_network_acl"
_TABLES = "aws_route_table aws_default_route_table"
_PEERINGS = "aws_vpc_peering_connection aws_vpc_peering_connection_accepter"

_PROTOCOLS = {"all": "-1", "icmp": "1", "tcp": "6", "udp": "17", "icmpv6": "58"}
_SOURCES = ("cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "security_groups", "self")
_ROUTE = """cidr_block=destination_cidr_block ipv6_cidr_block=destination_ipv6_cidr_block
    destination_prefix_list_id carrier_gateway_id core_network_arn egress_only_gateway_id gateway_id
    local_gateway_id nat_gateway_id network_interface_id transit_gateway_id vpc_endpoint_id
    vpc_peering_connection_id"""


def _protocol(given: Json) -> str:
    return _PROTOCOLS.get(str(given).lower(), str(given))


def _each_source(rule: Json) -> list[Json]:
    """A group lists all rules with the same ports and description as one."""
    if not isinstance(rule, dict):
        return [rule]
    bare = rule | {name: False if name == "self" else [] for name in _SOURCES}
    return [
        bare | {name: source if name == "self" else [source]}
        for name in _SOURCES
        for source in values_at(rule, name)
        if source
    ] or [rule]


def _group_rule(child: Values, _: object) -> list[Json]:
    """Either generation of rule resource, in the group's own words."""
    protocol = _protocol(child.get("ip_protocol") or child.get("protocol"))
    named = values_at(child, "source_security_group_id")
    named += values_at(child, "referenced_security_group_id")
    own = child.get("security_group_id")
    rule = {
        "description": child.get("description"),
        "protocol": lambda found: _protocol(found) == protocol,
        "cidr_blocks": values_at(child, "cidr_blocks") + values_at(child, "cidr_ipv4"),
        "ipv6_cidr_blocks": values_at(child, "ipv6_cidr_blocks") + values_at(child, "cidr_ipv6"),
        "prefix_list_ids": values_at(child, "prefix_list_ids") + values_at(child, "prefix_list_id"),
        "security_groups": [each for each in named if each != own],
        "self": bool(child.get("self")) or own in named,
    }
    # The other protocols have no ports, which is written as 0, -1 or null.
    has_ports = protocol in ("1", "6", "17", "58")
    return _each_source(rule | (picked(child, "from_port to_port") if has_ports else {}))


def _acl_rule(child: Values, _: object) -> list[Json]:
    protocol = _protocol(child.get("protocol"))
    fields = "rule_no=rule_number action=rule_action cidr_block ipv6_cidr_block"
    if protocol in ("6", "17"):
        fields += " from_port to_port"
    elif protocol in ("1", "58"):
        fields += " icmp_type icmp_code"
    return [picked(child, fields) | {"protocol": lambda found: _protocol(found) == protocol}]


# fmt: off
def _rules(direction: str) -> Iterator[Link]:
    yield Link(_GROUPS, direction, "aws_security_group_rule", "security_group_id=id", _group_rule,
               split=_each_source, agrees=lambda child, _: child.get("type") == direction)
    yield Link(_GROUPS, direction, f"aws_vpc_security_group_{direction}_rule",
               "security_group_id=id", _group_rule, split=_each_source)
    yield Link(_ACLS, direction, "aws_network_acl_rule", "network_acl_id=id", _acl_rule,
               key="rule_no",
               agrees=lambda child, _: bool(child.get("egress")) == (direction == "egress"))


LINKS = (
    *_rules("ingress"),
    *_rules("egress"),
    Link(_ACLS, "subnet_ids", "aws_network_acl_association", "network_acl_id=id",
         value("subnet_id")),
    # A subnet is in its network's default ACL until another takes it.
    Link("aws_default_network_acl", "subnet_ids", "aws_subnet", "vpc_id=vpc_id", value("id")),
    Link("aws_default_network_acl", "subnet_ids", "aws_network_acl", "vpc_id=vpc_id",
         value("subnet_ids"), removes=True),
    Link("aws_default_network_acl", "subnet_ids", "aws_network_acl_association", "",
         value("subnet_id"), removes=True,
         agrees=lambda child, acl: child.get("network_acl_id") != acl.get("id")),
    Link(_TABLES, "route", "aws_route", "route_table_id=id", entry(_ROUTE),
         key="cidr_block ipv6_cidr_block destination_prefix_list_id"),
    Link(_TABLES, "propagating_vgws", "aws_vpn_gateway_route_propagation", "route_table_id=id",
         value("vpn_gateway_id")),
    Link("aws_vpn_connection", "routes", "aws_vpn_connection_route", "vpn_connection_id=id",
         entry("destination_cidr_block")),

    Link("aws_vpc", "dhcp_options_id", "aws_vpc_dhcp_options_association", "vpc_id=id",
         value("dhcp_options_id"), is_whole=True),
    Link("aws_vpc", "main_route_table_id", "aws_main_route_table_association", "vpc_id=id",
         value("route_table_id"), is_whole=True),
    Link("aws_vpc", "ipv6_cidr_block", "aws_vpc_ipv6_cidr_block_association", "vpc_id=id",
         value("ipv6_cidr_block"), follows="ipv6_association_id assign_generated_ipv6_cidr_block "
         "ipv6_cidr_block_network_border_group"),
    *(Link(f"aws_{kind}_gateway", "vpc_id", f"aws_{kind}_gateway_attachment",
           f"{kind}_gateway_id=id", value("vpc_id"), is_whole=True)
      for kind in ("internet", "vpn")),
    *(Link(_PEERINGS, side, "aws_vpc_peering_connection_options "
           "aws_vpc_peering_connection_accepter", "vpc_peering_connection_id=id", value(side),
           is_whole=True) for side in ("accepter", "requester")),
    Link("aws_vpc_peering_connection", "accept_status", "aws_vpc_peering_connection_accepter",
         "vpc_peering_connection_id=id", value("accept_status"), is_whole=True),
    Link("aws_route53_zone", "vpc", "aws_route53_zone_association", "zone_id=zone_id|id",
         entry("vpc_id")),
    Link("aws_ec2_managed_prefix_list", "entry", "aws_ec2_managed_prefix_list_entry",
         "prefix_list_id=id", entry("cidr description"), key="cidr", follows="version"),

    *(Link("aws_vpc_endpoint", f"{kind}_ids", f"aws_vpc_endpoint_{kind}_association",
           "vpc_endpoint_id=id", value(f"{kind}_id"), follows=following)
      for kind, following in (("route_table", ""), ("security_group", ""),
                              ("subnet", "network_interface_ids dns_entry subnet_configuration"))),
    Link("aws_vpc_endpoint", "policy", "aws_vpc_endpoint_policy", "vpc_endpoint_id=id",
         value("policy"), is_whole=True),
    Link("aws_vpc_endpoint_service", "allowed_principals",
         "aws_vpc_endpoint_service_allowed_principal", "vpc_endpoint_service_id=id",
         value("principal_arn")),

    Link("aws_network_interface", "security_groups", "aws_network_interface_sg_attachment",
         "network_interface_id=id", value("security_group_id")),
    Link("aws_instance", "vpc_security_group_ids", "aws_network_interface_sg_attachment",
         "network_interface_id=primary_network_interface_id", value("security_group_id"),
         follows="security_groups"),
    Link("aws_network_interface", "attachment", "aws_network_interface_attachment",
         "network_interface_id=id", entry("instance=instance_id device_index")),
    Link("aws_network_interface", "attachment", "aws_instance", "primary_network_interface_id=id",
         entry("instance=id")),
    *(Link("aws_eip", "association_id", child, "allocation_id=allocation_id|id", value(name),
           is_whole=True, follows="instance network_interface private_ip private_dns")
      for child, name in (("aws_eip_association", "id"), ("aws_nat_gateway", "association_id"))),
    *(Link("aws_instance", "public_ip", child, join, value("public_ip"), is_whole=True,
           follows="public_dns associate_public_ip_address")
      for child, join in (("aws_eip_association", "instance_id=id"), ("aws_eip", "instance=id"))),
)
# fmt: on
