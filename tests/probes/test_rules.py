"""The rules for addresses and targets, as pure functions. Nothing here opens a connection."""

import pytest

from iacportal.probes.addresses import literal_address, require_allowed
from iacportal.probes.errors import Refused
from iacportal.probes.targets import Endpoint, parse_target, with_examples, with_outputs

NEVER = {
    "link-local": """169.254.169.254 169.254.0.1 2852039166 0xa9fea9fe 0251.0376.0251.0376
        169.254.43518 169.254.169.254. fe80::1 fe80::1%eth0 febf::1 ::ffff:169.254.169.254
        ::ffff:a9fe:a9fe ::169.254.169.254 ::ffff:0:a9fe:a9fe 64:ff9b::a9fe:a9fe
        2002:a9fe:a9fe::1""",
    "unspecified": "0.0.0.0 0 0.1.2.3 :: ::ffff:0.0.0.0",
    "multicast": "224.0.0.1 ff02::1 255.255.255.255 ::ffff:224.0.0.1",
    "metadata": "fd00:ec2::254 fd20:ce::254 100.100.100.200",
}


@pytest.mark.parametrize("kind", NEVER)
def test_some_addresses_are_refused_in_every_spelling(kind):
    for spelling in NEVER[kind].split():
        with pytest.raises(Refused, match=kind):
            require_allowed(literal_address(spelling), allow_loopback=True)


@pytest.mark.parametrize(
    "spelling", ["127.0.0.1", "127.1", "2130706433", "::1", "::ffff:127.0.0.9"]
)
def test_loopback_needs_the_operators_setting(spelling):
    require_allowed(literal_address(spelling), allow_loopback=True)
    with pytest.raises(Refused, match="IACPORTAL_PROBE_LOOPBACK"):
        require_allowed(literal_address(spelling), allow_loopback=False)


def test_private_and_public_addresses_are_allowed():
    for spelling in ("10.0.0.1", "172.16.0.1", "192.168.1.1", "fd12::1", "203.0.113.7"):
        assert require_allowed(literal_address(spelling), allow_loopback=False) is None
    assert literal_address("shop.example.com") is None


@pytest.mark.parametrize(
    ("kind", "target", "endpoint"),
    [
        ("http", "https://Shop.example", Endpoint("shop.example", 443, True, "/")),
        ("http", "http://[fd12::1]:81/é?a=%20#b", Endpoint("fd12::1", 81, False, "/%C3%A9?a=%20")),
        ("tcp", "db.example:5432", Endpoint("db.example", 5432)),
        ("dns", "bücher.example", Endpoint("xn--bcher-kva.example")),
    ],
)
def test_a_target_names_a_place(kind, target, endpoint):
    assert parse_target(kind, target) == endpoint


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        *(
            ("http", each)
            for each in ("a.example", "a.example:80", "file:///etc/passwd", "http://")
        ),
        *(("http", each) for each in ("http://a/\r\nHost: b", "http://a:99999", "http://u:p@a")),
        *(("tcp", each) for each in ("a", "a:0", "a:x", "a:1/b", "tcp://a:1")),
        *(("dns", each) for each in ("", "a:53", "a..b", "a b", "https://a")),
    ],
)
def test_a_malformed_target_is_refused(kind, target):
    with pytest.raises(Refused, match="The target"):
        parse_target(kind, target)


def test_an_outputs_text_stays_in_its_part_of_the_target():
    outputs = {"url": "https://a.example/", "odd": "x?y=${output.url}#\r\n", "port": "8443"}
    assert with_outputs("${output.url}/up", outputs.get) == "https://a.example/up"
    filled = with_outputs("https://a.example:${output.port}/${output.odd}", outputs.get)
    assert filled == "https://a.example:8443/x%3Fy%3D%24%7Boutput.url%7D%23%0D%0A"
    with pytest.raises(Refused, match="odd stands for a host"):
        with_outputs("https://${output.odd}.a.example/", outputs.get)


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        ("http", "${output.url}/up"),
        ("http", "https://[${output.ip}]:${output.port}/${output.path}"),
        ("tcp", "${output.endpoint}"),
        ("tcp", "${output.host}:${output.port}"),
        ("dns", "www.${output.zone}"),
    ],
)
def test_a_target_with_outputs_can_be_checked_before_they_exist(kind, target):
    assert parse_target(kind, with_examples(kind, target)).host
