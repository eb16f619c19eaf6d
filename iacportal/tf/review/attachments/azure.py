"""Azure resources that write into an attribute of another."""

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.review.attachments.links import Find, Link, Values, entry, first_at, picked, value

_RULE = """name priority direction access protocol description
    source_port_range source_port_ranges destination_port_range destination_port_ranges
    source_address_prefix source_address_prefixes source_application_security_group_ids
    destination_address_prefix destination_address_prefixes
    destination_application_security_group_ids"""
_ACCESS = """tenant_id object_id application_id
    certificate_permissions key_permissions secret_permissions storage_permissions"""
_STORAGE = "storage_account_id=id"
_POOL = "azurerm_lb_backend_address_pool"
_APPS = " ".join(
    f"azurerm_{os}_{k}_app" for os in ("linux", "windows") for k in ("web", "function")
)
_MACHINES = "azurerm_linux_virtual_machine azurerm_windows_virtual_machine azurerm_virtual_machine"
_BALANCING = (
    ("azurerm_lb_rule", "load_balancer_rules"),
    ("azurerm_lb_nat_rule", "inbound_nat_rules"),
)


def _subnet(child: Values, find: Find) -> list[Json]:
    """The network also lists each subnet's security group and route table, which it lacks."""
    groups = find("azurerm_subnet_network_security_group_association", "subnet_id", child.get("id"))
    tables = find("azurerm_subnet_route_table_association", "subnet_id", child.get("id"))
    associated = {
        "security_group": first_at({"all": groups}, "all.network_security_group_id"),
        "route_table_id": first_at({"all": tables}, "all.route_table_id"),
        "address_prefix": first_at(child, "address_prefixes"),
    }
    return [picked(child, "name address_prefixes service_endpoints") | associated]


def _storage_key(child: Values, _: Find) -> list[Json]:
    if child.get("key_name"):
        return [{"key_vault_key_id": lambda found: child["key_name"] in str(found).split("/")[4:5]}]
    return [picked(child, "key_vault_key_id managed_hsm_key_id")]


def _pool_member(child: Values, _: Find) -> list[Json]:
    interface, name = child.get("network_interface_id"), child.get("ip_configuration_name")
    return [f"{interface}/ipConfigurations/{name}"]


# fmt: off
LINKS = (
    Link("azurerm_network_security_group", "security_rule", "azurerm_network_security_rule",
         "network_security_group_name=name", entry(_RULE), key="name"),
    Link("azurerm_route_table", "route", "azurerm_route", "route_table_name=name",
         entry("name address_prefix next_hop_type next_hop_in_ip_address"), key="name"),
    Link("azurerm_route_table", "subnets", "azurerm_subnet_route_table_association",
         "route_table_id=id", value("subnet_id")),
    Link("azurerm_virtual_network", "subnet", "azurerm_subnet", "virtual_network_name=name",
         _subnet, key="name"),
    Link("azurerm_virtual_network", "dns_servers", "azurerm_virtual_network_dns_servers",
         "virtual_network_id=id", value("dns_servers"), is_whole=True),
    Link("azurerm_virtual_hub_route_table", "route", "azurerm_virtual_hub_route_table_route",
         "route_table_id=id", entry("name destinations destinations_type next_hop next_hop_type"),
         key="name"),
    Link("azurerm_ip_group", "cidrs", "azurerm_ip_group_cidr", "ip_group_id=id", value("cidr")),
    *(Link("azurerm_firewall_policy", name, child, f"{pointer}=id", value("id"))
      for name, child, pointer in (
          ("rule_collection_groups", "azurerm_firewall_policy_rule_collection_group",
           "firewall_policy_id"),
          ("firewalls", "azurerm_firewall", "firewall_policy_id"),
          ("child_policies", "azurerm_firewall_policy", "base_policy_id"))),

    *(Link("azurerm_lb", f"frontend_ip_configuration.{name}", child,
           "frontend_ip_configuration_id=id", value("id")) for child, name in _BALANCING),
    Link("azurerm_lb", "frontend_ip_configuration.outbound_rules", "azurerm_lb_outbound_rule",
         "frontend_ip_configuration.id=id", value("id")),
    Link("azurerm_lb_probe", "load_balancer_rules", "azurerm_lb_rule", "probe_id=id", value("id")),
    Link(_POOL, "load_balancing_rules", "azurerm_lb_rule", "backend_address_pool_ids=id",
         value("id")),
    *(Link(_POOL, name, child, "backend_address_pool_id=id", value("id"))
      for name, child in (("outbound_rules", "azurerm_lb_outbound_rule"),
                          ("inbound_nat_rules", "azurerm_lb_nat_rule"))),
    Link(_POOL, "backend_ip_configurations",
         "azurerm_network_interface_backend_address_pool_association",
         "backend_address_pool_id=id", _pool_member),

    Link("azurerm_network_interface", "virtual_machine_id", _MACHINES, "network_interface_ids=id",
         value("id"), is_whole=True, follows="mac_address"),
    Link("azurerm_virtual_machine", "storage_data_disk",
         "azurerm_virtual_machine_data_disk_attachment", "virtual_machine_id=id",
         entry("lun managed_disk_id caching"), key="managed_disk_id"),
    Link("azurerm_linux_virtual_machine_scale_set azurerm_windows_virtual_machine_scale_set",
         "extension", "azurerm_virtual_machine_scale_set_extension",
         "virtual_machine_scale_set_id=id",
         entry("name publisher type type_handler_version settings"), key="name"),
    Link(_APPS, "virtual_network_subnet_id", "azurerm_app_service_virtual_network_swift_connection",
         "app_service_id=id", value("subnet_id"), is_whole=True),

    Link("azurerm_key_vault", "access_policy", "azurerm_key_vault_access_policy", "key_vault_id=id",
         entry(_ACCESS), key="object_id application_id"),
    Link("azurerm_key_vault", "contact", "azurerm_key_vault_certificate_contacts",
         "key_vault_id=id", value("contact"), is_whole=True),
    Link("azurerm_storage_account", "network_rules", "azurerm_storage_account_network_rules",
         _STORAGE,
         entry("default_action bypass ip_rules virtual_network_subnet_ids private_link_access"),
         is_whole=True),
    Link("azurerm_storage_account", "static_website", "azurerm_storage_account_static_website",
         _STORAGE, entry("index_document error_404_document"), is_whole=True),
    Link("azurerm_storage_account", "queue_properties", "azurerm_storage_account_queue_properties",
         _STORAGE, entry("cors_rule logging hour_metrics minute_metrics"), is_whole=True),
    Link("azurerm_storage_account", "customer_managed_key",
         "azurerm_storage_account_customer_managed_key", _STORAGE, _storage_key, is_whole=True),
    Link("azurerm_cognitive_account", "customer_managed_key",
         "azurerm_cognitive_account_customer_managed_key", "cognitive_account_id=id",
         entry("key_vault_key_id identity_client_id"), is_whole=True),
    Link("azurerm_mssql_server", "transparent_data_encryption_key_vault_key_id",
         "azurerm_mssql_server_transparent_data_encryption", "server_id=id",
         value("key_vault_key_id"), is_whole=True),
    Link("azurerm_iothub", "route", "azurerm_iothub_route", "iothub_name=name",
         entry("name source condition enabled endpoint_names"), key="name"),
    Link("azurerm_iothub", "enrichment", "azurerm_iothub_enrichment", "iothub_name=name",
         entry("key value endpoint_names"), key="key"),
    Link("azurerm_iothub", "fallback_route", "azurerm_iothub_fallback_route", "iothub_name=name",
         entry("source condition enabled endpoint_names"), is_whole=True),
    Link("azurerm_servicebus_namespace", "customer_managed_key",
         "azurerm_servicebus_namespace_customer_managed_key", "namespace_id=id",
         entry("key_vault_key_id"), is_whole=True),
    Link("azurerm_data_factory", "customer_managed_key_id",
         "azurerm_data_factory_customer_managed_key", "data_factory_id=id",
         value("customer_managed_key_id"), is_whole=True),
    Link("azurerm_virtual_desktop_scaling_plan", "host_pool",
         "azurerm_virtual_desktop_scaling_plan_host_pool_association", "scaling_plan_id=id",
         entry("hostpool_id=host_pool_id scaling_plan_enabled=enabled"), key="hostpool_id"),
    Link("azuread_group", "members", "azuread_group_member", "group_object_id=object_id|id",
         value("member_object_id")),
    Link("azurerm_management_group", "subscription_ids",
         "azurerm_management_group_subscription_association", "management_group_id=id",
         lambda child, _: [str(child.get("subscription_id")).rpartition("/")[2]]),
)
# fmt: on
