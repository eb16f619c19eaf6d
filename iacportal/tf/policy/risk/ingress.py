"""Firewall rules of any provider, reduced to which ports they open to the world."""

import re
from collections.abc import Iterator
from functools import lru_cache

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.masks import UNKNOWN
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.subject import (
    Block,
    Check,
    Conditions,
    Subject,
    any_holds,
    paths_within,
    values_among,
    values_at,
)
from iacportal.tf.policy.rules import RULES

# Sets are integers. Ports have a bit each. Addresses have a bit for each value of their first
# byte, IPv4 first, so that only networks wider than a /8 count as the world.
_IPV4 = (1 << 256) - 1
_IPV6 = _IPV4 << 256
_NARROW = 0
_LAST_PORT = 65535
_ALL_PORTS = (1 << _LAST_PORT + 1) - 1
_WEB_PORTS = 1 << 80 | 1 << 443
_FIRST_REPLY_PORT = 1024

_EVERYWHERE = ("*", "any", "internet", "0.0.0.0", "/0")
_WIDE_IPV4 = re.compile(r"(\d{1,3})(?:\.\d{1,3}){3}/([0-7])")
_WIDE_IPV6 = re.compile(r"([0-3][0-9a-f]{3}|[4-9a-e][0-9a-f]{3}|0{0,3}):[0-9a-f:]*/([0-7])")
_IPV4_RANGE = re.compile(r"(\d{1,3})\.[\d.]+-(\d{1,3})\.[\d.]+")
_PORT_RANGE = re.compile(r"\s*(\d{1,5})\s*(?:-\s*(\d{1,5})\s*)?")
_PROTOCOLS = {"6": "tcp", "17": "udp", "1": "icmp", "58": "icmp", "icmpv6": "icmp"}
_ANY_PROTOCOL = ("-1", "all", "*", "any", "")
_PORTED = ("tcp", "udp")
_MOST_RANGES = 6

# Ports, by the addresses that may reach them and the protocol.
Openings = dict[tuple[int, str], int]


class Ingress(Check, frozen=True):
    """Where a type keeps its rules. Paths start at `within`; several are separated by spaces."""

    sources: str = ""
    within: str = ""
    source_range: str = ""  # The first and the last address.
    ports_within: str = ""  # Blocks that each hold a protocol and ports.
    protocol: str = ""
    port_range: str = ""  # The first and the last port.
    ports: str = ""  # Texts such as "22", "8000-8100" and "*".
    serves_https: bool = False  # An allow-list of an endpoint, which has no ports of its own.
    only: Conditions = {}
    unless: Conditions = {}
    # With no source at all it is open to the world, unless one of these paths names one.
    open_unless: str | None = None
    stateless: bool = False  # Replies need a rule for the high ports.
    on_create: bool = True

    def paths(self) -> list[str]:
        ports = paths_within(self.ports_within, self.protocol, self.port_range, self.ports)
        others = (self.open_unless or "", *self.only, *self.unless, *ports)
        return paths_within(self.within, self.sources, self.source_range, *others)

    def judges_creates(self) -> bool:
        return self.on_create

    def findings(self, subject: Subject) -> Iterator[Finding]:
        after = self._openings(subject.after, subject)
        if not after:
            return
        before = self._openings(subject.before, None) if subject.before else {}
        opened = {key: _newly_open(*key, ports, before) for key, ports in after.items()}
        if not any(opened.values()):
            return
        has_ports = self.ports or self.port_range
        details = subject.quoted(_described(opened), self.paths()) if has_ports else ""
        yield RULES["open-ingress"].finding(
            subject.resource.address,
            f"It lets the whole internet in{details}. Open ports are found and attacked within "
            "minutes. Allow only the addresses that need it, or use a VPN or a bastion.",
        )

    def _openings(self, side: Block, planned: Subject | None) -> Openings:
        """Of the planned side, only what is open to the world."""
        openings: Openings = {}
        for rule in values_at(side, self.within):
            if rule is UNKNOWN and planned:
                planned.note_unknown(self.within)
            if type(rule) is not dict:
                continue
            sources = self._sources(rule, planned)
            reaches = {_reach(each) for each in sources if type(each) is str} or {_NARROW}
            is_hidden = UNKNOWN in sources
            if planned:
                reaches.discard(_NARROW)
            if not (reaches or is_hidden) or not self._admits(rule):
                continue
            for protocol, ports in self._ports(rule):
                if planned and (ports is None or (is_hidden and ports & ~_WEB_PORTS)):
                    planned.hidden.append(self.within or "who can reach which port")
                for reach in reaches:
                    openings[reach, protocol] = openings.get((reach, protocol), 0) | (ports or 0)
        return openings

    def _admits(self, rule: Block) -> bool:
        return not any_holds(self.unless, rule) and (not self.only or any_holds(self.only, rule))

    def _sources(self, rule: Block, planned: Subject | None) -> list[Json]:
        sources: list[Json] = []
        for each in values_among(rule, self.sources):
            # Some types keep their whole list in one text.
            sources += filter(None, each.split(",")) if type(each) is str else [each]
        if self.source_range and (ends := values_among(rule, self.source_range)):
            sources.append(UNKNOWN if UNKNOWN in ends else "-".join(map(str, ends)))
        if planned and UNKNOWN in sources and not self.within:
            paths = f"{self.sources} {self.source_range}".split()
            if all(planned.is_configured(path) is False for path in paths):
                sources = [each for each in sources if each is not UNKNOWN]
        if sources or self.open_unless is None or values_among(rule, self.open_unless):
            return sources
        return ["0.0.0.0/0"]

    def _ports(self, rule: Block) -> Iterator[tuple[str, int | None]]:
        """Each protocol with its ports, which are None if they are unknown."""
        if self.serves_https:
            yield "tcp", 1 << 443
            return
        for block in values_at(rule, self.ports_within):
            for named in values_among(block, self.protocol) or ["all" if self.protocol else "tcp"]:
                protocol = "all" if named is UNKNOWN else str(named).lower()
                protocol = _PROTOCOLS.get(protocol, protocol)
                if protocol in _PORTED:
                    yield protocol, self._port_set(block)
                elif protocol not in _ANY_PROTOCOL:
                    yield "icmp" if protocol == "icmp" else "other", _ALL_PORTS
                else:
                    # With a first and a last port, "any protocol" ignores both.
                    ignores_ports = self.port_range and named is not UNKNOWN
                    ports = _ALL_PORTS if ignores_ports else self._port_set(block)
                    yield from ((each, ports) for each in _PORTED)
                    if ports == _ALL_PORTS:
                        yield from (("icmp", ports), ("other", ports))

    def _port_set(self, block: Json) -> int | None:
        texts, ends = values_among(block, self.ports), values_among(block, self.port_range)
        if UNKNOWN in texts or UNKNOWN in ends:
            return None
        if ends:
            texts.append("-".join(map(str, ends)))
        ranges = [_port_range(str(text)) for text in texts if text != ""] or [(0, _LAST_PORT)]
        ports = 0
        for first, last in ranges:
            if not (self.stateless and first >= _FIRST_REPLY_PORT and last == _LAST_PORT):
                ports |= (1 << last + 1) - (1 << first)
        return ports


def _port_range(text: str) -> tuple[int, int]:
    """What cannot be read, like "*", is taken for every port."""
    found = _PORT_RANGE.fullmatch(text)
    if not found:
        return 0, _LAST_PORT
    first, last = sorted(min(int(end), _LAST_PORT) for end in (found[1], found[2] or found[1]))
    return first, last


@lru_cache(maxsize=1024)
def _reach(source: str) -> int:
    source = source.strip().lower()
    if source in _EVERYWHERE:
        return _IPV4 | _IPV6
    if found := _WIDE_IPV4.fullmatch(source):
        return _network(int(found[1]) & 255, int(found[2]))
    if found := _WIDE_IPV6.fullmatch(source):
        return _network(int(found[1] or "0", 16) >> 8, int(found[2])) << 256
    if (found := _IPV4_RANGE.fullmatch(source)) and int(found[1]) < int(found[2]):
        return ((1 << int(found[2]) + 1) - (1 << int(found[1]))) & _IPV4
    return _NARROW


def _network(first_byte: int, prefix_length: int) -> int:
    size = 256 >> prefix_length
    return ((1 << size) - 1) << (first_byte - first_byte % size)


def _newly_open(reach: int, protocol: str, ports: int, before: Openings) -> int:
    already = to_some = to_many = 0
    for (old_reach, old_protocol), old_ports in before.items():
        if old_protocol != protocol:
            continue
        if old_reach & reach == reach:
            already |= old_ports
        if old_reach == _NARROW:
            to_some |= old_ports
        else:
            to_many |= old_ports
    # A web port may be new. It may not go from a few addresses to everyone.
    harmless = _WEB_PORTS & (to_many | ~to_some) if protocol in _PORTED else 0
    fresh = ports & ~already
    inside_a_range = fresh >> 1 & fresh << 1
    return fresh & ~(harmless & ~inside_a_range)


def _described(opened: Openings) -> Iterator[str]:
    for (reach, protocol), ports in opened.items():
        over = "" if reach & _IPV4 else " over IPv6"
        if not ports:
            continue
        if opened.get((reach, "other")) and opened.get((reach, "icmp")):
            yield f"all traffic{over}"
        elif protocol not in _PORTED:
            yield f"{'ICMP' if protocol == 'icmp' else 'another protocol'}{over}"
        elif ports | 1 == _ALL_PORTS:
            yield f"every {protocol.upper()} port{over}"
        else:
            yield from (f"{protocol.upper()} {text}{over}" for text in _ranges(ports))


def _ranges(ports: int) -> Iterator[str]:
    for _ in range(_MOST_RANGES):
        if not ports:
            return
        lowest = ports & -ports
        run = ports & ~(ports + lowest)
        first, last = lowest.bit_length() - 1, run.bit_length() - 1
        yield str(first) if first == last else f"{first}-{last}"
        ports ^= run
