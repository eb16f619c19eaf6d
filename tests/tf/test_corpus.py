"""Public plans and states, from the folder that IACPORTAL_TEST_CORPUS names."""

import json
import os
from pathlib import Path

import msgspec
import pytest

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.formats.state import outputs_only, parse_state, state_header
from iacportal.tf.review.markdown import MAX_CHARACTERS, review_markdown
from iacportal.tf.review.plan_review import Review, review_plan
from iacportal.tfops.terminal import review_text

CORPUS = Path(os.environ["IACPORTAL_TEST_CORPUS"])
EXPECTED = json.loads((CORPUS / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPECTED["plans"])
def test_a_public_plan_is_counted_and_shows_no_secret(name):
    expected = EXPECTED["plans"][name]
    plan = parse_plan((CORPUS / "plans" / name).read_bytes())
    review = review_plan(plan)

    summary = msgspec.to_builtins(review.summary)
    assert summary == {action: expected[action] for action in summary}
    assert plan.errored == bool(expected["errored"])
    assert len(review.drift) <= expected["drift"]
    stored = jsontext.encode(review)
    assert jsontext.decode(stored, Review) == review
    markdown = review_markdown(review)
    assert len(markdown) < MAX_CHARACTERS
    shown = "\n".join([*jsontext.leaf_texts(json.loads(stored)), markdown, review_text(review)])
    for secret in expected["secrets"]:
        assert secret not in shown
        assert json.dumps(secret)[1:-1] not in shown


@pytest.mark.parametrize("name", EXPECTED["states"])
def test_a_public_state_is_read(name):
    expected = EXPECTED["states"][name]
    data = (CORPUS / "states" / name).read_bytes()
    instances = parse_state(data).instances()

    header = state_header(data)
    assert (header.serial, header.lineage) == (expected["serial"], expected["lineage"])
    assert sum(each.mode == "managed" for each in instances) == expected["managed_instances"]
    assert sum(each.status == "tainted" for each in instances) == expected["tainted"]
    assert all(each.provider for each in instances)
    assert parse_state(outputs_only(data)).instances() == []
