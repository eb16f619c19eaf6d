import json

import pytest

from iacportal.tf.formats.events import (
    Event,
    EventReader,
    dumped_state,
    live_line,
    lock_timed_out,
    lock_wait_estimate,
    parse_event,
    stderr_events,
    withheld_text,
)
from iacportal.tf.masking.secrets import Scrubber
from iacportal.tf.masking.snippets import hide_literals


def event(kind, second=0, **fields):
    stamp = f"2026-01-02T03:04:{second:02}.000000Z"
    return parse_event(json.dumps({"type": kind, "@timestamp": stamp, **fields}))


def output(address, text):
    return Event("provision_progress", address=address, text=text)


def test_a_growing_file_is_read_line_by_line(tmp_path):
    path = tmp_path / "stream"
    reader = EventReader(path)
    assert reader.read() == []
    with path.open("wb", buffering=0) as file:
        file.write(b'{"type": "version"}\n{"@message": "caf\xc3')
        assert [each.type for each in reader.read()] == ["version"]
        file.write(b'\xa9"}\npanic \xff\x00\n[1]\n{"type": 5, "hook": []}\nlast')
        assert [each.text for each in reader.read()] == ["café", "panic \ufffd\x00", "[1]", ""]
    assert [each.text for each in reader.read(final=True)] == ["last"]


def test_a_live_line_holds_no_id_or_message():
    hook = {"resource": {"addr": "a.b"}, "action": "create", "elapsed_seconds": 3, "id_value": "x"}
    done = event("apply_complete", hook=hook, **{"@message": "secret"})
    assert live_line(done) == "a.b: created after 3s"
    assert live_line(output("a.b", "secret")) is None


def test_a_secret_split_around_another_resources_output_is_caught():
    events = [output("a.a", "top-se"), output("a.b", "hello"), output("a.a", "\x1b[1mcret!")]
    assert withheld_text(events, Scrubber(["top-secret"])) == [
        "a.a (provisioner): (sensitive)",
        "a.b (provisioner): hello",
        "a.a (provisioner): (sensitive)!",
    ]


def test_the_engines_colour_markup_is_dropped_but_hides_no_secret():
    events = [
        Event(text="[reset]OpenTofu encountered problems"),
        Event(type="output", text="[reset][bold][green]Done[reset] with a.b[red]\n[reset]"),
        Event(text="[reset]top-secret"),
        output("a.b", "[reset]"),
    ]
    assert withheld_text(events, Scrubber(["[reset]top-secret"])) == [
        "OpenTofu encountered problems",
        "Done with a.b[red]",
        "(sensitive)",
        "a.b (provisioner): [reset]",
    ]


def test_a_long_line_is_cut_after_scrubbing():
    [line] = withheld_text([Event(text="x" * 3995 + "top-secret" * 9)], Scrubber(["top-secret"]))
    assert line.endswith("x(sens [6 more characters left out]")


def test_a_lock_wait_is_estimated_and_a_timeout_told_from_other_failures():
    def failure(detail):
        found = {"summary": "Error acquiring the state lock", "detail": detail}
        return event("diagnostic", 9, diagnostic=found)

    waited = [event("version", 1), event("state_lock_acquire", 1), failure("Lock Info:\n ID: 1")]
    assert lock_wait_estimate(waited) == 8
    assert lock_wait_estimate([event("version"), event("outputs", 5)]) == 0
    assert lock_timed_out(waited)
    assert not lock_timed_out([failure("invalid auth")])
    assert not lock_timed_out([*waited, event("log", **{"@message": "Interrupt received."})])


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ('resource "a_b" "c" {', 'resource "a_b" "c" {'),
        ('resource "a_b" "c" { key = "hunter2" }', 'resource "a_b" "c" { key = "…" }'),
        ('variable "pin" { default = 123456 } # key', 'variable "pin" { default = … }'),
        ('module "net" { # hunter2', 'module "net" {'),
        ('data "a_b" "c"', 'data "a_b" "c"'),
        ('  login "hunter2" { a = "${var.a}" }', '  login "…" { a = "…" }'),
        ('  data "hunter2" { ${var.a} }', "…"),
        ('  output = "hunter2"', '  output = "…"'),
        ('  a = f("x\\"y", 2, 123456) # key', '  a = f("…", 2, …)'),
        ('  a = "x${f({ k = "y" })}z" + b', '  a = "…" + b'),
        ("  a = <<-END\n  key\n  END", "  a = <<-END …"),
        ("  key = hunter2 ${var.a}", "…"),
        ("  hunter2 # ${var.a}", "…"),
        ('  a = "never closed', "…"),
    ],
)
def test_a_quoted_source_line_loses_its_literals(code, shown):
    assert hide_literals(code, "main.tf") == shown


def test_a_line_of_a_var_file_keeps_only_its_name():
    assert hide_literals("key = hunter2", "prod.tfvars") == "key = …"


def test_output_that_cannot_be_parsed_is_withheld(tmp_path):
    cut_off = '{"@message":"Emergency state dump","state":{"resources":[{"password":"hunter-22'
    stream = tmp_path / "stream"
    stream.write_text(f"{cut_off}\npassword = hunter-22\n")
    [note] = withheld_text(EventReader(stream).read(), Scrubber())
    assert "withheld" in note
    stream.write_text(f"Error: no such flag\n{cut_off}")
    assert withheld_text(stderr_events(stream), Scrubber()) == ["Error: no such flag", note]


@pytest.mark.parametrize(
    ("line", "found"),
    [
        (b'{"type":"log","state":{"n":1.10000000000000000001}}', b'{"n":1.10000000000000000001}'),
        (b'{"type":"log","state":{"n":1', b""),
        (b'{"type":"outputs","outputs":{"state":{"value":1}}}', None),
    ],
)
def test_a_dumped_state_is_taken_byte_for_byte(tmp_path, line, found):
    (tmp_path / "stream").write_bytes(b'{"type":"version"}\n' + line)
    assert dumped_state(tmp_path / "stream") == found
