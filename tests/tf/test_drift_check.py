import pytest

from iacportal.tf.formats import jsontext
from iacportal.tf.language.hcl import literal_texts
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.drift_advice import quoted
from iacportal.tf.review.drift_check import classify
from tests.tf.plans import plan_of, resource

SECRET = "made-up-secret-4711"
NEW_CODE = resource(None, {"size": 1}, actions=("create",), address="cloud_thing.new")


def verdict_of(*changes, drift=(), **fields):
    return classify(plan_of(*changes, resource_drift=drift, **fields), Scrubber())


def reverted(was, now, **marks):
    """The evidence of a change that the code would set back."""
    verdict = verdict_of(resource(now, was, **marks), drift=[resource(was, now, **marks)])
    assert (verdict.outcome, verdict.unapplied) == ("drifted", 0)
    return verdict.drifted[0]


def paths(evidence):
    return [each.path for each in evidence.attributes]


@pytest.mark.parametrize(
    ("was", "now", "outcome"),
    [
        ({"tags": None, "rules": None}, {"tags": {}, "rules": []}, "in_sync"),
        ({"policy": '{"a":1,"b":2}'}, {"policy": '{"b": 2, "a": 1}'}, "in_sync"),
        ({"etag": "a"}, {"etag": "b"}, "informational"),
        ({"size": 1}, {"size": 2}, "informational"),
    ],
)
def test_what_the_plan_leaves_alone_is_no_drift_and_hides_no_new_code(was, now, outcome):
    drift, unchanged = [resource(was, now)], resource(now, now, actions=("no-op",))
    assert verdict_of(unchanged, drift=drift).outcome == outcome
    assert verdict_of(unchanged, NEW_CODE, drift=drift).outcome == "unapplied"


def test_new_code_on_a_resource_does_not_make_its_computed_change_drift():
    drift = resource({"etag": "a", "size": 1}, {"etag": "b", "size": 1})
    planned = resource({"etag": "b", "size": 1}, {"size": 2}, after_unknown={"etag": True})
    assert verdict_of(planned, drift=[drift]).outcome == "unapplied"


def test_drift_comes_first_and_new_code_is_still_counted():
    gone = resource({"size": 1}, None, actions=("delete",))
    verdict = verdict_of(resource(None, {"size": 1}, actions=("create",)), NEW_CODE, drift=[gone])
    assert (verdict.outcome, verdict.unapplied) == ("drifted", 1)
    assert verdict.drifted[0].attributes == []
    assert verdict_of(drift=[gone]).outcome == "informational"


def test_a_new_output_is_unapplied():
    outputs = {"url": {"actions": ["create"], "after": "x"}}
    assert verdict_of(output_changes=outputs).outcome == "unapplied"


def test_each_tag_is_an_attribute_of_its_own_and_counts_once():
    tags = {"Cost centre": "42", "Team": "${a}"}
    evidence = reverted({"tags": None, "tags_all": {}}, {"tags": tags, "tags_all": tags})
    assert paths(evidence) == ['tags["Cost centre"]', 'tags["Team"]']
    assert 'ignore_changes = [tags["Team"]]\n' in evidence.attributes[1].ignore_hcl
    assert '  tags = {\n    "Cost centre" = "42"\n    Team = "$${a}"\n  }' in evidence.keep_hcl
    assert "tags_all" not in evidence.keep_hcl


def test_an_attribute_of_a_block_is_named_exactly_and_kept_as_a_block():
    was, now = ({"rule": [{"port": port, "note": ""}]} for port in (22, 2222))
    evidence = reverted(was, now)
    assert paths(evidence) == ["rule[0].port"]
    assert "ignore_changes = [rule] # All of it" in evidence.attributes[0].ignore_hcl
    assert "  rule {\n    port = 2222\n  }" in evidence.keep_hcl


def test_no_secret_is_in_the_evidence():
    was = {"keys": {"old-name": "old-value"}, "url": "a", "pin": 1}
    now = {"keys": {"new-name": SECRET}, "url": f"db://{SECRET}@host", "pin": 73}
    marks = {"keys": True, "pin": True}
    evidence = reverted(was, now, before_sensitive=marks, after_sensitive=marks)
    assert paths(evidence) == ["keys", "pin", "url"]
    assert evidence.keep_hcl.count("= var.secret_value") == 3
    stored = jsontext.encode(evidence).decode()
    assert not any(text in stored for text in (SECRET, "new-name", "old-value", "73"))


def test_any_text_survives_quoting():
    text = 'a "b" \\b \b\f\n é'
    assert text in literal_texts(f"[{quoted(text)}]")
