"""The rules on public plans, from the folder that IACPORTAL_TEST_CORPUS names."""

import csv
import os
from pathlib import Path

import pytest

from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.review.plan_review import review_plan

CORPUS = Path(os.environ["IACPORTAL_TEST_CORPUS"])
LABELS = list(csv.DictReader((CORPUS / "risk.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("label", LABELS, ids=lambda label: f"{label['file']}:{label['address']}")
def test_a_labelled_change_is_flagged_or_left_quiet(label):
    plan = parse_plan((CORPUS / "plans" / label["file"]).read_bytes())
    findings = review_plan(plan).findings

    levels = {each.level for each in findings if each.address == label["address"]}
    assert label["address"] in {each.address for each in plan.resource_changes}
    assert bool(levels - {"notice"}) == (label["expect"] == "flag"), label["why"]
