"""Public states, from the folder that IACPORTAL_TEST_CORPUS names."""

import json
import os
from pathlib import Path

import pytest

CORPUS = Path(os.environ["IACPORTAL_TEST_CORPUS"]).absolute()
EXPECTED = json.loads((CORPUS / "expected.json").read_bytes())["states"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_public_state_is_listed_with_its_real_keys(bare, name):
    path, expected = CORPUS / "states" / name, EXPECTED[name]
    summary = bare.tfops("plan", "--state", path).ends(0)["plan"]
    assert (summary["serial"], summary["lineage"]) == (expected["serial"], expected["lineage"])
    assert len(summary["tainted"]) == expected["tainted"]

    listed = bare.tfops("state", "--state", path).ends(0)["resources"]
    managed = sum(each["instance_count"] for each in listed if each["mode"] == "managed")
    assert managed == expected["managed_instances"]
    for shown, stored in zip(listed, json.loads(path.read_bytes())["resources"], strict=True):
        keys = [each.get("index_key") for each in stored["instances"]]
        suffixes = ["" if key is None else json.dumps([key]) for key in keys]
        assert shown["instance_addresses"] == [shown["address"] + each for each in suffixes]
        assert shown["address"].startswith(stored.get("module", ""))
        assert shown["provider"] in stored["provider"]
