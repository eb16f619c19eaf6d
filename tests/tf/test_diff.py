import json
from decimal import Decimal

from tests.tf.plans import outline, rows_of


def rule(port, **more):
    return {"port": port, "protocol": "tcp", "cidr": "10.0.0.0/8", **more}


def test_unchanged_attributes_are_counted_but_the_id_stays():
    before = {"id": "i-1", "size": 1, "zone": "a", "arn": "x", "unset": None}
    assert outline(rows_of(before, {**before, "size": 2})) == [
        'id "i-1"',
        "~ size 1 -> 2",
        "# 2 unchanged attributes",
    ]


def test_one_inserted_item_is_one_addition_between_its_neighbours():
    assert outline(rows_of({"a": [1, 2, 3, 4, 5]}, {"a": [1, 2, 3, 9, 4, 5]})) == [
        "~ a",
        "  # 2 unchanged items",
        "  [2] 3",
        "  + [3] 9",
        "  [4] 4",
        "  # 1 unchanged item",
    ]


def test_an_edited_rule_is_found_at_its_new_position():
    rows = rows_of({"a": [rule(22), rule(80)]}, {"a": [rule(80), rule(22, cidr="0.0.0.0/0")]})
    assert [line.strip() for line in outline(rows) if line.strip()[0] in "+-~"] == [
        "~ a",
        "~ [1]",
        '~ cidr "10.0.0.0/8" -> "0.0.0.0/0"',
    ]


def test_a_pure_reordering_is_labelled():
    rows = rows_of({"a": ["x", "y", "z"]}, {"a": ["z", "x", "y"]})
    assert rows[0].reordered
    assert [(row.key, row.note) for row in rows if row.op == "move"] == [("[0]", "was [2]")]


def test_a_long_list_with_scattered_edits_gives_few_rows():
    before = [f"item-{number}" for number in range(20_000)]
    after = ["first", *before[:9000], *before[9001:], "last"]
    changed = [(row.op, row.key) for row in rows_of({"a": before}, {"a": after}) if row.sign]
    assert changed == [("update", "a"), ("add", "[0]"), ("remove", "[9000]"), ("add", "[20000]")]


def test_json_in_a_string_is_compared_as_structure():
    before, after = ' {"Action": ["get"], "n": 1}', '{"n":1,"Action":["get","put"],"x":null}'
    rows = rows_of({"policy": before}, {"policy": after})
    assert rows[0].syntax == "json"
    assert outline(rows) == [
        "~ policy",
        "  ~ Action",
        '    [0] "get"',
        '    + [1] "put"',
        "  + x null",
        "  # 1 unchanged attribute",
    ]


def test_reformatted_json_says_so_and_can_force_a_replace():
    [row] = rows_of({"a": '{"a":1,"b":2}'}, {"a": '{"b": 2, "a": 1}'}, replace_paths=[["a"]])
    assert (row.note, row.forces_replace) == ("only formatting differs", True)


def test_yaml_is_compared_as_structure_with_numbers_as_written():
    rows = rows_of({"a": "image:\n  tag: 1.10\nmode: on\n"}, {"a": "mode: on\nimage: {tag: 1.1}\n"})
    assert rows[0].syntax == "yaml"
    assert "    ~ tag 1.10 -> 1.1" in outline(rows)


def test_yaml_with_a_changed_comment_or_an_alias_is_compared_by_line():
    for after in ("a: 2\nb: 1\n", "#cloud-config\na: &x 2\nb: *x\n"):
        assert rows_of({"a": "#cloud-config\na: 1\nb: 1\n"}, {"a": after})[0].kind == "text"


def test_long_text_folds_and_highlights_the_changed_word():
    lines = [f"echo step {number}" for number in range(20)]
    before = "\n".join(lines)
    rows = rows_of({"a": before}, {"a": before.replace("step 10", "stage 10")})
    assert [row.count for row in rows if row.op == "skip"] == [8, 7]
    assert [each.text for row in rows for each in row.segments if each.changed] == ["step", "stage"]


def test_a_dropped_final_newline_is_visible():
    assert [row.op for row in rows_of({"a": "x\n"}, {"a": "x"})] == ["update", "same", "remove"]


def test_big_numbers_keep_every_digit_and_true_is_not_one():
    after = {"a": 10**30 + 1, "b": Decimal("0.10000000000000000000001"), "c": [True]}
    lines = outline(rows_of({"a": 10**30, "b": Decimal("0.1"), "c": [1]}, after))
    assert lines == [
        f"~ a {10**30} -> {10**30 + 1}",
        "~ b 0.1 -> 0.10000000000000000000001",
        "~ c",
        "  ~ [0] 1 -> true",
    ]


def test_an_unknown_value_is_not_a_deletion():
    rows = rows_of({"a": "x", "b": [1]}, {"b": [1]}, after_unknown={"a": True, "b": [False, True]})
    assert [(row.op, row.before, row.after) for row in rows if row.unknown] == [
        ("update", '"x"', "(known after apply)"),
        ("add", None, "(known after apply)"),
    ]


def test_the_attribute_that_forces_a_replace_is_marked():
    rows = rows_of(
        {"disk": [{"size": 1, "kind": "a"}]},
        {"disk": [{"size": 2, "kind": "b"}]},
        replace_paths=[["disk", 0, "kind"]],
    )
    assert [row.key for row in rows if row.forces_replace] == ["kind"]


def test_a_mark_on_one_side_hides_both():
    rows = rows_of({"a": "no", "b": 1}, {"a": "ok", "b": 1}, after_sensitive={"a": True, "b": True})
    assert outline(rows) == [
        "~ a (sensitive) -> (sensitive)",
        "~ b (sensitive) -> (sensitive) # the same value, now marked sensitive",
    ]


def test_a_secret_that_changes_inside_a_document_is_reported_but_not_shown():
    def side(secret, size):
        return {"key": secret, "copy": json.dumps({"key": secret, "size": size})}

    marks = {"before_sensitive": {"key": True}, "after_sensitive": {"key": True}}
    lines = outline(rows_of(side("first-secret", 1), side("other-secret", 2), **marks))
    assert lines[0] == "~ copy # a hidden value differs"
    assert "  ~ size 1 -> 2" in lines
    assert "-secret" not in "".join(lines)


def test_what_a_replace_merely_makes_unknown_comes_last():
    before = {"arn": "x", "disk": [{"id": "d"}], "net": "n", "size": 1, "zone": "a"}
    unknown = {"arn": True, "disk": True, "net": True}
    change = {"after_unknown": unknown, "replace_paths": [["net"]]}
    rows = rows_of(before, {"size": 1, "zone": "b"}, actions=["delete", "create"], **change)
    assert [row.key for row in rows if not row.computed] == ["net", "zone", ""]
    assert [row.key for row in rows[3:] if row.computed] == ["arn", "disk", "[0]", "id"]
    assert not any(row.computed for row in rows_of(before, {}, after_unknown=unknown))
