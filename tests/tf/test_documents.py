import io
import json
import re
import zipfile

import pytest

from iacportal.tf.errors import TfError
from iacportal.tf.formats import documents
from iacportal.tf.formats.plan import parse_plan
from iacportal.tf.formats.plan_file import plan_file_state
from iacportal.tf.formats.state import (
    StateHeader,
    parse_state,
    state_header,
    with_header,
)
from iacportal.tf.review.plan_review import review_plan


def state_of(*resources, **fields):
    state = {"version": 4, "serial": 3, "lineage": "abc", "resources": resources, **fields}
    return json.dumps(state).encode()


def nested_plan(levels):
    def side(leaf):
        return '{"a":' * levels + json.dumps(leaf) + "}" * levels

    before, after = (side("[" * 40 + digit + "]" * 40) for digit in "12")
    change = f'{{"actions": ["update"], "before": {before}, "after": {after}}}'
    return f'{{"resource_changes": [{{"address": "a.b", "change": {change}}}]}}'.encode()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b" \n", "an empty file"),
        (b"PK\x03\x04....", "binary plan"),
        (state_of(), "a state file"),
        (b'{"format_version": "1.0", "values": {}}', "a state as"),
        (b'{"@level": "info"}\n{"@level": "info"}\n', "event stream"),
        (b'{"resource_changes": [{"addr', "cut off"),
        (b"Terraform will perform the following actions", "not JSON"),
        (b'[command]/bin/terraform show -json p\n{"resource_changes": []}', "before line 2"),
        (b'\r\n```json\r\n{\r\n  "resource_changes": []\r\n}\r\n```', "before line 3"),
        (b'{"resource_changes": []}\n::debug::exitcode: 0\n', "after line 1"),
        (b'{\r\n"resource_changes": []\r\n} \r\n\r\n::debug::{"a": 1}', "after line 3"),
        ('\n{"é": []} done'.encode(), "after character 9 of line 2"),
        (b'{"resource_changes": []}\n' * 2, "several JSON documents .the second starts on line 2"),
        (b'{"resource_changes": []}' * 2, "several JSON documents .the second starts on line 1"),
        (b'{"resource_changes": []}\nINFO unit b\n{\n"a": 1}', "second starts on line 3"),
        (b'a: {"resource_changes": []}\nb: {"resource_changes": [1]}', "second starts on line 2"),
        (b'{"resource_changes": []}\nb: {"resource_changes": [1]}', "second starts on line 2"),
        (b'{"a": {"resource_changes": []}, "b', "cut off"),
        (b'{"a": {"resource_changes": []}, b}', "broken JSON"),
        (b'12:00 {\n12:00 "resource_changes": []\n12:00 }', "not JSON"),
        (b"[1]", "another shape"),
        (b'{"resource_changes": 5}', "another shape"),
        (b'{"a": "\xff"}', "some other JSON|broken JSON"),
    ],
)
def test_a_file_that_is_no_plan_is_named(data, words):
    with pytest.raises(TfError, match=words):
        parse_plan(data)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "wrapper",
    [
        "+ tofu show -json plan\nPLAN\nstdout: ECHO\nexit 0\n",
        "Run ${{ inputs.engine }} show\nPLAN\n",
        '{"level": "info"}\nPLAN',
        "2026-01-01T00:00:00Z é PLAN\n2026-01-01T00:00:01Z done",
        "\x1b[0mPLAN\x1b[0m\n",
        "[command] show\nPLAN done }",
    ],
)
def test_a_wrapped_plan_is_read_after_doing_what_its_error_says(indent, wrapper):
    plan = json.dumps({"terraform_version": "1.9.1", "planned_values": {}}, indent=indent)
    text = wrapper.replace("PLAN", plan).replace("ECHO", " ".join(plan.split()))
    with pytest.raises(TfError, match="among other text") as refusal:
        parse_plan(text.encode())

    cuts = re.findall(r"all (after|before) (?:character (\d+) of )?line (\d+)", str(refusal.value))
    for side, character, number in cuts:
        *above, line = text.splitlines(keepends=True)[: int(number)]
        offset = len("".join(above))
        if side == "after":
            text = text[: offset + int(character or len(line))]
        else:
            text = text[offset + int(character or 1) - 1 :]
    assert parse_plan(text.encode()).engine_version == "1.9.1"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_saved_on_windows_is_read(encoding):
    text = '{"terraform_version": "1.9.1",\r\n"planned_values": {}}\r\n'
    assert parse_plan(text.encode(encoding)).engine_version == "1.9.1"


def test_nesting_is_reviewed_up_to_the_limit_and_refused_beyond():
    assert review_plan(parse_plan(nested_plan(96))).changes[0].rows[-1].after == "2"
    for levels in (97, 100_000):
        with pytest.raises(TfError, match="limit of 100 levels"):
            parse_plan(nested_plan(levels))


def test_an_oversized_file_is_refused():
    with pytest.raises(TfError, match="limit of 256 MB"):
        parse_plan(bytes(documents.MAX_BYTES + 1))


def test_instances_have_their_real_addresses():
    instances = [
        {"index_key": 'a"b', "attributes": {"id": "i-1"}},
        {"index_key": 4, "deposed": "ab12", "attributes_flat": {"id": "i-2"}},
    ]
    resource = {"module": "module.m[0]", "type": "t", "name": "n", "instances": instances}
    state = parse_state(state_of({**resource, "provider": 'provider["host/a/b"].east'}))
    assert [(each.address, each.id, each.status, each.provider) for each in state.instances()] == [
        ('module.m[0].t.n["a\\"b"]', "i-1", "", "host/a/b"),
        ("module.m[0].t.n[4]", "i-2", "deposed", "host/a/b"),
    ]
    assert not state.is_empty
    assert parse_state(state_of()).is_empty


def test_a_new_header_keeps_the_rest():
    data = state_of(extra="NUMBER").replace(b'"NUMBER"', b"1.000000000000000000010")
    changed = with_header(data, serial=9, lineage="xyz")
    assert state_header(changed) == StateHeader(9, "xyz")
    assert b"1.000000000000000000010" in changed


def test_states_that_cannot_be_read_say_why():
    with pytest.raises(TfError, match="format 3"):
        parse_state(state_of(version=3))
    with pytest.raises(TfError, match="own encryption"):
        parse_state(state_of(encrypted_data="abc"))
    with pytest.raises(TfError, match="cut off"):
        state_header(state_of()[:-5])


def test_a_plan_file_without_a_readable_state_is_refused():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as plan:
        plan.writestr("tfplan", "")
    for data in (archive.getvalue(), b"junk"):
        with pytest.raises(TfError, match="damaged"):
            plan_file_state(data)
    with pytest.raises(TfError, match="own plan encryption"):
        plan_file_state(b'{"meta": {}, "encrypted_data": "abc"}')
