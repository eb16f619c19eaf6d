import pytest

from iacportal.tools import ToolError
from iacportal.tools.lockfile import Lock, parse_locks, render_locks
from iacportal.tools.requirement import Requirement

ADDRESS = "registry.opentofu.org/acme/dns"
LOCK = Lock(ADDRESS, "1.2.0", "~> 1.0", frozenset({"h1:a//b=", "zh:00"}))
TEXT = f"""# Maintained by "init".

provider "{ADDRESS}" {{
  version     = "1.2.0" // the last good one
  constraints = "~> 1.0"
  hashes = [
    "h1:a//b=", # darwin
    /* "zh:11", */
    "zh:00"
  ]
}}
"""


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n\r\n")])
def test_a_lock_file_reads_the_same_however_it_was_saved(text):
    assert parse_locks(text.encode()) == {ADDRESS: LOCK}


def test_a_written_lock_file_reads_back():
    assert parse_locks(render_locks([LOCK])) == {ADDRESS: LOCK}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<<<<<<< HEAD\n" + TEXT, "<<<<<<< HEAD"),
        (TEXT + TEXT, "twice"),
        (TEXT[:-10], "unexpected text"),
        (TEXT.replace('"1.2.0"', '"../1"'), "no valid version"),
        (TEXT.replace("constraints", "version"), "repeats a setting"),
        (TEXT.replace("constraints", "other"), "unexpected text"),
        (TEXT.replace('constraints = "~> 1.0"', "constraints = []"), "unexpected text"),
        (TEXT.split("hashes")[0] + 'hashes = "zh:00" }', "unexpected text"),
    ],
)
def test_a_broken_lock_file_is_refused_with_the_cause(text, cause):
    with pytest.raises(ToolError, match=f"{cause}.*commit the new one"):
        parse_locks(text.encode())


@pytest.mark.parametrize("address", ["../acme/dns", "host/../dns", "host/acme/*", "acme/dns", ""])
def test_an_address_cannot_lead_out_of_the_store(address):
    with pytest.raises(ToolError, match="not a provider's address"):
        Requirement(address)


@pytest.mark.parametrize(
    ("constraints", "allowed"),
    [
        ("", ["1.2.0", "1.2.9", "1.10.0", "2.0.0"]),
        ("1.2.0", ["1.2.0"]),
        ("~> 1.2", ["1.2.0", "1.2.9", "1.10.0"]),
        ("~> 1.2.1", ["1.2.9"]),
        ("> 1.2.0, != 1.2.9, <= 2.0.0", ["1.10.0", "2.0.0"]),
        (">= 1.10.0, < 2.0.0", ["1.10.0"]),
        ("2.0.0-rc1", ["2.0.0-rc1"]),
    ],
)
def test_constraints_allow_what_the_engines_allow(constraints, allowed):
    versions = ["1.2.0", "1.2.9", "1.10.0", "2.0.0-rc1", "2.0.0"]
    assert list(filter(Requirement(ADDRESS, constraints).allows, versions)) == allowed
