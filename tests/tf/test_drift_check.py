import pytest

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.provider_schema import parse_schemas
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


def beside_drift(dependent, **options):
    """The count of unapplied changes, where `cloud_thing.b` depends on a deleted resource."""
    needs = [{"address": "cloud_thing.b", "depends_on": ["cloud_thing.a"]}]
    plan = plan_of(
        resource(None, {"size": 1}, actions=("create",)),
        dependent | {"address": "cloud_thing.b"},
        resource_drift=[resource({"size": 1}, None, actions=("delete",))],
        prior_state={"values": {"root_module": {"resources": needs}}},
    )
    return classify(plan, Scrubber(), **options).unapplied


@pytest.mark.parametrize(
    ("after", "actions", "count"),
    [
        ({"size": 1, "rules": [{"to": "y"}, {}], "note": None}, ("delete", "create"), 0),
        ({"size": 2, "rules": [{"to": "y"}, {}]}, ("update",), 1),
        ({"size": 1, "rules": [{"to": "z"}, {}]}, ("update",), 1),
        ({"rules": [{"to": "y"}, {}]}, ("update",), 1),
        (None, ("delete",), 1),
    ],
)
def test_a_dependent_counts_for_what_cannot_follow_from_the_drift(after, actions, count):
    before = {"size": 1, "parent": "x", "rules": [{"to": "x"}, {"to": "y"}], "note": ""}
    unknown = after and {"parent": True, "rules": [{}, {"to": True}]}
    assert beside_drift(resource(before, after, actions=actions, after_unknown=unknown)) == count


def test_a_plan_without_a_refresh_shows_new_code_behind_an_unknown_value():
    following = resource({"parent": "x"}, {}, after_unknown={"parent": True})
    rewritten = resource({"parent": "x"}, {"parent": "x-2"}, address="cloud_thing.b")
    assert beside_drift(following, unrefreshed=plan_of) == 0
    assert beside_drift(following, unrefreshed=lambda: plan_of(rewritten)) == 1


def test_new_code_on_the_drifted_resource_itself_is_counted():
    was, now = {"size": 1, "name": "a"}, {"size": 2, "name": "a"}
    verdict = verdict_of(resource(now, was | {"name": "b"}), drift=[resource(was, now)])
    assert (verdict.outcome, verdict.unapplied) == ("drifted", 1)


def test_keeping_sets_nothing_that_the_provider_works_out():
    was, now = (
        {"id": n, "arn": n, "version": n, "rule": [{"port": n, "id": n}], "log": [{"on": 1}] * n}
        for n in (1, 0)
    )
    rule = {"attributes": {"port": {"optional": True}, "id": {"computed": True}}}
    block = {
        "attributes": {"arn": {"computed": True}},
        "block_types": {"rule": {"block": rule}, "log": {"block": {}}},
    }
    schemas = {"provider_schemas": {"": {"resource_schemas": {"cloud_thing": {"block": block}}}}}
    planned = resource(now, was | {"version": None}, after_unknown={"version": True})
    (evidence,) = classify(
        plan_of(planned, resource_drift=[resource(was, now)]),
        Scrubber(),
        schemas=lambda: parse_schemas(jsontext.encode(schemas)),
    ).drifted
    assert evidence.keep_hcl.splitlines()[2:] == [
        "  # Take out all its log blocks.",
        "  # In place of all its rule blocks.",
        "  rule {",
        "    port = 0",
        "  }",
        "}",
    ]
    assert paths(evidence) == ["log", "rule[0].id", "rule[0].port"]


def test_a_default_tag_is_kept_in_the_provider():
    evidence = reverted({"tags_all": {"Team": "a"}}, {"tags_all": {}})
    assert all(line.startswith("#") for line in evidence.keep_hcl.splitlines())
    assert "default_tags" in evidence.keep_hcl
