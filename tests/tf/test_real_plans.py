"""Reviews, evidence and events against what both engines really write."""

import hashlib
import json

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.events import Progress, diagnostics, live_line, withheld_text
from iacportal.tf.formats.evidence import evidence_problems
from iacportal.tf.formats.plan_file import plan_file_state
from iacportal.tf.formats.state import outputs_only, parse_state, state_header
from iacportal.tf.language.config import read_module
from iacportal.tf.language.varfiles import Assignment, parse_tfvars, render_tfvars
from iacportal.tf.masking.secrets import (
    Scrubber,
    config_secrets,
    shown_state_secrets,
    state_secrets,
)
from iacportal.tf.review.plan_review import Summary, review_plan
from tests.tf.stacks import Stack
from tests.tools.jobs import both_engines

LEAKY = """
variable "key" { sensitive = true }
variable "pin" { sensitive = true }
resource "terraform_data" "holder" { input = { key = var.key, region = "plain-region" } }
resource "terraform_data" "reader" { input = "key is ${terraform_data.holder.output.key}" }
resource "terraform_data" "pin" { input = var.pin }
resource "random_pet" "label" { prefix = var.key }
locals { label = random_pet.label.id }
resource "terraform_data" "direct" { input = random_pet.label.length }
resource "terraform_data" "indirect" { input = length(local.label) }
resource "random_password" "made" { length = 24 }
resource "local_file" "note" {
  filename = "note.txt"
  content  = "key=${var.key}"
}
resource "terraform_data" "talker" {
  triggers_replace = var.key
  provisioner "local-exec" { command = "echo '${nonsensitive(random_password.made.result)}'" }
}
output "copied" { value = terraform_data.holder.output.key }
output "open" { value = 123456789012345678901234567890.5 }
output "closed" {
  value     = var.key
  sensitive = true
}
"""


def problems(plan, *, backend_empty=False, **flags):
    return evidence_problems(plan, refreshed=True, backend_empty=backend_empty, **flags)


@both_engines
def test_no_secret_shows_over_two_rounds_of_plan_and_apply(tmp_path, engine):
    stack, shown, passwords = Stack(tmp_path, engine, LEAKY), [], []
    for key, pin in (("canary-first", "q7"), ("canary-second", "z9")):
        scrubber = Scrubber()
        review = review_plan(stack.plan(key=key, pin=pin), scrubber=scrubber)
        events = stack.planning.events + stack.apply().events
        state = parse_state(stack.state())
        scrubber.add([*state_secrets(state), *shown_state_secrets(stack.show())])
        shown += jsontext.leaf_texts(json.loads(jsontext.encode(review)))
        shown += [*withheld_text(events, scrubber), *filter(None, map(live_line, events))]
        [made] = [each for each in state.resources if each.type == "random_password"]
        passwords.append(made.instances[0].attributes["result"])
        (stack.folder / "note.txt").unlink()

    text = "\n".join(shown)
    assert [each for each in ("canary-", '"q7"', '"z9"', *passwords) if each in text] == []
    assert "terraform_data.talker (provisioner): (sensitive)" in text
    assert "plain-region" in text
    assert hashlib.sha256(b"key=canary-first").hexdigest() not in text
    assert {each.level for each in review.findings} == {"notice"}
    assert ("file-not-kept", "local_file.note") in [(e.rule, e.address) for e in review.findings]
    [label] = [each for each in review.changes if each.name == "label"]
    assert [each.address for each in label.dependents] == [
        "terraform_data.direct",
        "terraform_data.indirect",
    ]
    assert "canary-second" in state_secrets(state)
    assert "plain-region" not in state_secrets(state)
    shared = parse_state(outputs_only(stack.state())).outputs
    assert {name: str(each.value) for name, each in shared.items()} == {
        "open": "123456789012345678901234567890.5"
    }


@both_engines
def test_a_failed_plan_quotes_no_secret(tmp_path, engine):
    main = """
variable "key" { sensitive = true }
resource "terraform_data" "a" { input = cidrhost(var.key, 1) }
resource "terraform_data" "b" { input = cidrhost(sensitive("canary-literal"), 1) }
resource "terraform_data" "c" { input = ["${upper("canary-nested")}", 1 + "x"] }
resource "terraform_data" "d" {
  input = <<-END
    password = canary-heredoc ${1 + "x"}
  END
}
"""
    stack = Stack(tmp_path, engine, main)
    scrubber = Scrubber(config_secrets(read_module({"main.tf": main.encode()})))
    scrubber.inject(['canary "injected"'])

    events = stack.step("plan", key='canary "injected"').events
    # A variable's value is only tried once the rest of the code is valid.
    stack.write(main.partition('resource "terraform_data" "b"')[0])
    events += stack.step("plan", key='canary "injected"').events
    found = diagnostics(events, scrubber)

    assert sorted((each.file, each.line) for each in found) == [
        ("main.tf", line) for line in (3, 4, 5, 8)
    ]
    assert b"canary" not in jsontext.encode(found)
    assert any("cidrhost(var.key, 1)" in each.snippet for each in found)


@both_engines
def test_plans_that_change_only_the_state_are_shown_and_pass_the_gate(tmp_path, engine):
    first = 'output "a" { value = 1 }\n'
    stack = Stack(tmp_path, engine, first)
    plan = stack.plan()
    assert [each.address for each in review_plan(plan).outputs] == ["output.a"]
    assert problems(plan, backend_empty=True) == []
    assert state_header(plan_file_state((stack.folder / "plan").read_bytes())).serial == 0

    rounds = [
        (
            'resource "terraform_data" "a" {}\nimport {\nto = terraform_data.a\nid = "x"\n}\n',
            Summary(import_=1),
        ),
        (
            'resource "terraform_data" "b" {}\n'
            "moved {\nfrom = terraform_data.a\nto = terraform_data.b\n}\n",
            Summary(move=1),
        ),
        (
            "removed {\nfrom = terraform_data.b\nlifecycle { destroy = false }\n}\n" + first,
            Summary(forget=1),
        ),
        ("", Summary()),
    ]
    for main, summary in rounds:
        stack.write(main)
        plan = stack.plan()
        assert stack.planning.exit_code == 2
        assert review_plan(plan).summary == summary
        assert problems(plan, backend_empty=bool(summary.import_)) == []
        progress = Progress()
        for event in stack.apply().events:
            progress.update(event)
        assert {each.status for each in progress.resources.values()} <= {"done"}


@both_engines
def test_a_first_plan_that_read_a_data_source_passes_the_gate(tmp_path, engine):
    main = """
data "local_file" "own" { filename = "main.tf" }
resource "terraform_data" "a" { input = data.local_file.own.id }
"""
    plan = Stack(tmp_path, engine, main).plan()
    assert [each.mode for each in plan.prior_state.values.resources()] == ["data"]
    assert problems(plan, backend_empty=True) == []


@both_engines
def test_a_stack_whose_only_object_vanished_can_be_repaired(tmp_path, engine):
    main = 'resource "local_file" "a" {\nfilename = "a.txt"\ncontent = "a"\n}\n'
    stack = Stack(tmp_path, engine, main)
    stack.plan()
    stack.apply()
    destroy = stack.plan("-destroy")
    assert problems(destroy) == []
    assert "whole stack" in review_plan(destroy, destroy=True).changes[0].reason
    assert "does not hold" in problems(destroy, backend_empty=True)[0]

    (stack.folder / "a.txt").unlink()
    assert problems(stack.plan()) == []
    refresh = stack.plan("-refresh-only")
    assert problems(refresh) == []
    assert [each.rule for each in review_plan(refresh).findings] == ["file-not-kept"]


@both_engines
def test_a_failed_apply_leaves_a_taint_that_the_next_review_flags(tmp_path, engine):
    main = """
resource "terraform_data" "good" { triggers_replace = %d }
resource "terraform_data" "bad" {
  depends_on = [terraform_data.good]
  provisioner "local-exec" { command = "exit %d" }
}
check "sums" {
  assert {
    condition     = terraform_data.good.triggers_replace == 0
    error_message = "The number is off."
  }
}
"""
    stack, failed, repaired = Stack(tmp_path, engine, main % (1, 1)), Progress(), Progress()
    stack.plan()
    for event in stack.apply().events:
        failed.update(event)
    assert [failed.resources[f"terraform_data.{name}"].status for name in ("good", "bad")] == [
        "done",
        "failed",
    ]
    assert [each.status for each in parse_state(stack.state()).instances()] == ["tainted", ""]

    stack.write(main % (2, 0))
    review = review_plan(stack.plan())
    found = {each.rule: each for each in review.findings}
    assert (found["taint"].level, found["check-failed"].level) == ("review", "notice")
    assert "The number is off." in found["check-failed"].message
    assert [row.key for row in review.changes[1].rows if row.forces_replace] == ["triggers_replace"]
    statuses = []
    for event in stack.apply().events:
        repaired.update(event)
        if event.type == "apply_complete" and event.address == "terraform_data.good":
            statuses.append(repaired.resources[event.address].status)
    assert statuses == ["running", "done"]


@both_engines
def test_an_errored_plan_is_refused(tmp_path, engine):
    main = """
variable "ready" { default = false }
resource "terraform_data" "a" {
  lifecycle {
    precondition {
      condition     = var.ready
      error_message = "Not ready."
    }
  }
}
"""
    plan = Stack(tmp_path, engine, main).plan()
    assert plan.errored
    assert "ended with an error" in problems(plan, backend_empty=True)[0]


def test_a_noisy_provisioner_neither_hangs_nor_leaks(tmp_path):
    stack = Stack(
        tmp_path,
        "tofu",
        'resource "terraform_data" "a" {\nprovisioner "local-exec" { command = "sh noise" }\n}\n',
    )
    script = r"""
        printf 'bad \377\376 nul \000 <b>bold</b> \033[31mred\033[0m\n'
        printf 'canary-'; sleep 0.1; printf 'split\n'
        printf 'canary-\nsplit\n'
        head -c 5000000 /dev/zero | tr '\0' x; echo
        echo the end
    """
    stack.write(script, "noise")
    stack.plan()

    lines = withheld_text(stack.apply().events, Scrubber(["canary-split"]))

    text = "\n".join(lines)
    assert "nul  <b>bold</b> red" in text
    assert "the end" in text
    assert "canary" not in text
    assert "split" not in text
    assert max(map(len, lines)) < 5000


@both_engines
def test_the_engine_reads_rendered_variables_as_they_were_given(tmp_path, engine):
    texts = ["${a} %{ if b }", "$${a} $$${b} %%{c} $", 'a "b" \\n\r\n\t\x01', "naïve 🙂", ""]
    pasted = parse_tfvars('list = [1e3, "a"]\ndoc = <<-END\n    a $${b}\n      c\n    END\n')
    given = [Assignment(f"v{number}", text) for number, text in enumerate(texts)] + pasted
    stack = Stack(tmp_path, engine, "".join(f'variable "{each.name}" {{}}\n' for each in given))
    stack.write(render_tfvars(given), "terraform.tfvars")

    values = stack.plan().variables

    assert [values[each.name]["value"] for each in given] == [*texts, [1000, "a"], "a ${b}\n  c\n"]
