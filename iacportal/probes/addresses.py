"""Which addresses a probe or a message may reach. Nothing here uses the network."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from iacportal.probes.errors import Refused

Address = IPv4Address | IPv6Address

LOOPBACK = "a loopback"

_THIS_NETWORK = ip_network("0.0.0.0/8")
_BROADCAST = ip_address("255.255.255.255")
# The metadata and credential services that are not link-local.
METADATA = (
    ip_network("fd00:ec2::/64"),  # AWS, with the agent of EKS
    ip_network("fd20:ce::254"),  # Google
    ip_network("168.63.129.16"),  # Azure's WireServer
    ip_network("100.100.100.200"),  # Alibaba
    ip_network("192.0.0.192"),  # Oracle
    ip_network("fd00:c1::a9fe:a9fe"),  # Oracle
    ip_network("fd00:a9fe:a9fe::1"),  # Akamai
    ip_network("fd00:42::42"),  # Scaleway
)
# Compatible, translated and NAT64 addresses, which end in an IPv4 address.
_ENDING_IN_IPV4 = tuple(
    map(ip_network, ("::/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48"))
)


def literal_address(host: str) -> Address | None:
    """The address that `host` spells, also in decimal, octal or hex. None for a name."""
    with suppress(ValueError):
        return ip_address(host.partition("%")[0])
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    return None


def require_allowed(address: Address, *, allow_loopback: bool) -> None:
    kind = out_of_bounds(address, allow_loopback=allow_loopback)
    if kind == LOOPBACK:
        raise Refused(
            f"{address} is a loopback address, which is the worker itself. Use the service's "
            "own address, or have a portal administrator set IACPORTAL_PROBE_LOOPBACK."
        )
    if kind:
        raise Refused(f"{address} is {kind} address, which probes never reach.")


def out_of_bounds(address: Address, *, allow_loopback: bool) -> str:
    """What kind of address this is, if it is one that is never reached."""
    for each in (address, *_carried_in(address)):
        if kind := _forbidden_kind(each):
            return kind
        if each.is_loopback and not allow_loopback:
            return LOOPBACK
    return ""


def _forbidden_kind(address: Address) -> str:
    if address.is_link_local:
        return "a link-local"
    if address.is_unspecified or address in _THIS_NETWORK:
        return "an unspecified"
    if address.is_multicast or address == _BROADCAST:
        return "a multicast or broadcast"
    return "a cloud metadata" if any(address in each for each in METADATA) else ""


def _carried_in(address: Address) -> list[IPv4Address]:
    if isinstance(address, IPv4Address) or address == IPv6Address("::1"):
        return []
    if any(address in each for each in _ENDING_IN_IPV4):
        return [IPv4Address(address.packed[-4:])]
    return [
        each for each in (address.ipv4_mapped, address.sixtofour, *(address.teredo or ())) if each
    ]
