"""Following a secret variable through the code, to the attributes that are computed from it."""

import json

import pytest

from iacportal.sandbox import Workdir
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.events import Diagnostic, Event
from iacportal.tf.masking.flow.code import Code
from iacportal.tf.masking.flow.masks import origin_of_secret
from iacportal.tf.masking.flow.memory import Memory
from iacportal.tf.masking.flow.screening import screened
from iacportal.tf.masking.flow.tracer import Tracer
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.drift_check import classify
from iacportal.tf.review.plan_review import review_plan
from tests.tf.plans import plan_of, resource

SECRET = "Stored-Secret-1"
COMPUTED = "computed-value"


@pytest.fixture
def trace(tmp_path):
    def start(files, memory=None):
        for name, text in ({"main.tf": files} if isinstance(files, str) else files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        scrubber = Scrubber()
        scrubber.inject([SECRET])
        origins = {"pw": origin_of_secret(SECRET, is_hcl=False)}
        code = Code(Workdir(tmp_path), ".", "tofu")
        return Tracer(code, origins, [SECRET], memory or Memory(), scrubber)

    return start


def created(after, address="thing.a", **change):
    return resource(None, after, actions=["create"], address=address, **change)


def shown(tracer, *changes):
    plan = plan_of(*changes)
    tracer.mark_plan(plan)
    return jsontext.encode(review_plan(plan, scrubber=tracer.scrubber)).decode()


def thing(expression):
    return f'resource "thing" "a" {{\n  x = {expression}\n  other = path.root\n}}\n'


@pytest.mark.parametrize(
    "code",
    [
        thing("lower(var.pw)"),
        thing('lower(var["pw"])'),
        thing("provider::any::hash(var.pw)"),
        thing('"%{ for c in split("", var.pw) }${c}.%{ endfor }"'),
        thing('<<-END\n  a ${md5("salt${var.pw}")}\n  END'),
        thing('var.pw == "guess" ? path.cwd : path.root'),
        thing("-length(var.pw) + 1"),
        thing("local.names[var.pw]"),
        thing("jsonencode(jsonencode(var.pw))"),
        thing("templatefile(local.somewhere, { a = var.pw })"),
        thing("templatestring(local.text, { a = var.pw })"),
        thing("local.b.inner[0]") + "locals {\nb = { inner = [local.a] }\na = upper(var.pw)\n}",
        thing("upper(merge(local.maps...).k)") + "locals { maps = [{ k = var.pw }] }",
        thing('upper(lookup(local.m, "k", ""))') + "locals { m = { k = var.pw } }",
        thing("upper(one([for k, v in { (var.pw) = 1 } : k]))"),
        thing("upper(one(values({ for v in [var.pw] : 1 => v... }))[0])"),
        thing('upper(join("", thing.b[*].y))') + 'resource "thing" "b" {\ncount = 2\ny = var.pw\n}',
        thing("upper(terraform_data.b.output.k)")
        + 'resource "terraform_data" "b" { input = { k = var.pw } }',
        thing("data.render.b.text") + 'data "render" "b" {\n part { y = var.pw }\n}',
        thing("upper(resource.thing.b.y)") + 'resource "thing" "b" { y = var.pw }',
        thing("resource.thing.b.y") + 'resource "thing" "b" { y = lower(var.pw) }',
        thing("upper(each.value.k)").replace("{\n", "{\nfor_each = { a = { k = var.pw } }\n", 1),
        "\ufeff" + thing("lower(var.pw)").replace("\n", "\r\n"),
        thing("lower(var.pw) ?? what the parser does not know"),
        {"main.tf": thing('"plain"'), "a_override.tf": thing("lower(var.pw)")},
        {
            "main.tf": thing('templatefile("${path.module}/t.tpl", { a = var.pw })'),
            "t.tpl": "#!/bin/sh\necho ${strrev(a)}\n",
        },
        {
            "main.tf.json": json.dumps(
                {
                    "locals": {"a": {"k": "${lower(var.pw)}"}},
                    "resource": {"thing": {"a": {"x": "is ${local.a.k}", "other": "${path.root}"}}},
                }
            )
        },
        {
            "main.tf": thing('module.m["k"].out.deep')
            + 'module "m" {\nsource = "a/b/c"\nfor_each = { k = var.pw }\nin = each.value\n}',
            ".terraform/modules/modules.json": json.dumps(
                {"Modules": [{"Key": "m", "Dir": ".terraform/modules/m"}]}
            ),
            ".terraform/modules/m/main.tf": 'output "out" { value = { deep = upper(var.in) } }',
        },
    ],
)
@pytest.mark.parametrize("value", [COMPUTED, "zq"])
def test_what_is_computed_from_a_secret_is_hidden(trace, code, value):
    text = shown(trace(code), created({"x": value, "unset": "left-alone"}))
    assert value not in text
    assert "left-alone" in text


@pytest.mark.parametrize(
    "code",
    [
        thing("upper(local.m.name)") + "locals { m = { name = path.cwd, k = var.pw } }",
        thing("upper(thing.b.name)") + 'resource "thing" "b" { y = lower(var.pw) }',
        thing('var.pw != "" ? path.cwd : null'),
        thing("upper(one([for v in [{ n = path.cwd, k = var.pw }] : v.n]))"),
        thing("upper(pw.name) # var.pw"),
        thing('"$${lower(var.pw)}${path.cwd}"'),
        thing("data.terraform_remote_state.b.outputs.x")
        + 'data "terraform_remote_state" "b" { config = { key = var.pw } }',
    ],
)
def test_what_only_stands_near_a_secret_is_shown(trace, code):
    assert "unrelated" in shown(trace(code), created({"x": "unrelated"}))


@pytest.mark.parametrize(
    ("setting", "attribute"),
    [
        ("default_tags {\ntags = { k = lower(var.pw) }\n}", "tags_all"),
        ("default_labels = { k = lower(var.pw) }", "effective_labels"),
        ("default_labels = { k = lower(var.pw) }", "terraform_labels"),
    ],
)
def test_a_providers_default_tags_are_followed_into_resources(trace, setting, attribute):
    tracer = trace(thing("path.cwd") + f'provider "thing" {{\n{setting}\n}}')
    text = shown(tracer, created({attribute: {"k": COMPUTED, "team": "left-alone"}}))
    assert COMPUTED not in text
    assert "left-alone" in text


def test_a_secret_used_as_it_is_leaves_the_text_around_it_readable(trace):
    files = {
        "main.tf": thing('templatefile("t.tpl", { a = var.pw, b = upper(path.cwd) })'),
        "t.tpl": "start ${b}\nlogin ${a}\n",
    }
    text = shown(trace(files), created({"x": f"start HERE\nlogin {SECRET}\n"}))
    assert "start HERE" in text
    assert "login (sensitive)" in text


DYNAMIC = """
resource "thing" "a" {
  dynamic "env" {
    for_each = [{ n = "MODE", v = "fast-mode" }, { n = "PW", v = var.pw }, { v = net.b.host }]
    iterator = it
    content {
      name  = it.value.n
      value = it.value.n == "PW" ? upper(it.value.v) : it.value.v
    }
  }
}
resource "net" "b" {}
"""
DYNAMIC_JSON = {
    "for_each": [{"n": "MODE", "v": "fast-mode"}, {"v": "${var.pw}"}, {"v": "${net.b.host}"}],
    "content": {"name": "${env.value.n}", "value": "${upper(env.value.v)}"},
}


@pytest.mark.parametrize(
    "files",
    [
        DYNAMIC,
        {
            "a.tf.json": json.dumps(
                {"resource": {"thing": {"a": {"dynamic": {"env": DYNAMIC_JSON}}}}}
            )
        },
    ],
)
def test_in_dynamic_blocks_only_the_computed_value_is_hidden(trace, files):
    values = {"MODE": "fast-mode", "PW": COMPUTED, "HOST": "db.example.test"}
    blocks = [{"name": name, "value": value} for name, value in values.items()]
    text = shown(trace(files), created({"env": blocks}), created({"host": values["HOST"]}, "net.b"))
    assert COMPUTED not in text
    assert all(each in text for each in (*values, "fast-mode", "db.example.test"))


def test_a_copy_that_a_provider_made_is_followed_too(trace):
    tracer = trace(
        thing("strrev(pet.b.id)") + 'resource "pet" "b" {}\nresource "thing" "c" { x = thing.a.x }'
    )
    assert COMPUTED not in shown(
        tracer,
        created({"x": COMPUTED}),
        created({"id": f"{SECRET}-cat"}, "pet.b"),
        created({"x": COMPUTED}, "thing.c"),
    )


def test_keys_from_a_secret_are_hidden_before_there_is_a_plan(trace):
    code = 'resource "thing" "a" { for_each = toset(concat(["open"], split("-", var.pw))) }'
    scrub = trace(code).scrubber.text
    assert scrub('thing.a["1"], thing.a["open"], thing.b["1"]') == (
        'thing.a["(sensitive)"], thing.a["open"], thing.b["1"]'
    )


def test_a_value_stays_hidden_after_its_code_is_gone(trace):
    before, memory = trace(thing("substr(var.pw, 0, 2)")), Memory()
    before.mark_plan(plan_of(created({"x": "zq"})), is_applied=True)
    before.record_in(memory)
    memory = jsontext.decode(jsontext.encode(memory), Memory)

    gone = resource({"x": "zq", "other": "left-alone"}, None, actions=["delete"], address="thing.a")
    text = shown(trace("", memory), gone)
    assert "zq" not in text
    assert "left-alone" in text


def test_a_plan_that_is_not_applied_leaves_nothing_to_remember(trace):
    tracer, memory = trace(thing("lower(var.pw)")), Memory()
    tracer.mark_plan(plan_of(created({"x": COMPUTED})))
    tracer.record_in(memory)
    assert memory.values == []


def test_the_rest_of_a_hidden_document_is_shown_elsewhere_unless_it_is_marked(trace):
    code = thing("jsonencode({ a = lower(var.pw), b = local.far.host, c = random.r.result })")
    document = json.dumps({"a": COMPUTED, "b": "db.example.test", "c": "generated-text"})
    text = shown(
        trace(code),
        created({"x": document}),
        created({"result": "generated-text"}, "random.r", after_sensitive={"result": True}),
        created({"copies": [COMPUTED, "db.example.test", "generated-text"]}, "thing.b"),
    )
    assert "db.example.test" in text
    assert COMPUTED not in text
    assert "generated-text" not in text


@pytest.mark.parametrize(
    ("marked", "value", "is_shown"),
    [
        ("jsonencode({ host = local.text, p = random.r.result })", '{"host": "%s"}', True),
        ("data.parameter.p.value", "%s", True),
        ("local.text", "%s", False),
        ("jsonencode({ password = local.text })", '{"password": "%s"}', False),
        ('jsonencode({ host = sensitive("written-text") })', '{"host": "%s"}', False),
    ],
)
def test_a_literal_is_shown_unless_it_is_itself_marked(trace, marked, value, is_shown):
    code = f"""
locals {{ text = "written-text" }}
resource "vault" "b" {{ x = {marked} }}
{thing("local.text")}"""
    text = shown(
        trace(code),
        created({"x": "written-text"}),
        created({"x": value % "written-text"}, "vault.b", after_sensitive={"x": True}),
    )
    assert ("written-text" in text) == is_shown


def test_a_stored_secret_is_hidden_even_where_the_code_spells_it_out(trace):
    assert SECRET not in shown(trace(thing(f'"{SECRET}"')), created({"x": SECRET}))


def test_long_chains_and_cycles_are_followed_to_their_end(trace):
    chain = "\n".join(f"l{n} = local.l{n + 1}" for n in range(3000))
    code = f"locals {{\n{chain}\nl3000 = lower(var.pw)\nloop = {{ a = [local.loop] }}\n}}\n"
    assert COMPUTED not in shown(trace(code + thing("local.l0")), created({"x": COMPUTED}))


@pytest.mark.parametrize(
    ("expression", "stored"), [("var.pw", "as-the-provider-has-it"), ('"PW=${var.pw}"', "4f" * 20)]
)
def test_a_secret_that_a_provider_has_changed_is_hidden(trace, expression, stored):
    assert stored not in shown(trace(thing(expression)), created({"x": stored}))


def test_a_module_that_cannot_be_read_shows_nothing_once_it_is_given_a_secret(trace):
    calls = 'module "m" { in = var.pw }\nmodule "other" { in = 1 }\n'
    text = shown(
        trace(calls + thing("module.m.out")),
        created({"x": "zq"}),
        created({"x": COMPUTED}, "module.m.thing.b"),
        created({"x": "left-alone"}, "module.other.thing.b"),
    )
    assert [each for each in ("zq", COMPUTED, "left-alone") if each in text] == ["left-alone"]


def test_a_computed_id_to_import_is_hidden(trace):
    tracer = trace('import {\nto = thing.a["k"]\nid = lower(var.pw)\n}')
    assert COMPUTED not in shown(tracer, created({}, 'thing.a["k"]', importing={"id": COMPUTED}))


def test_a_condition_says_nothing_that_is_computed(trace):
    code = 'check "c" {\nassert {\ncondition = false\nerror_message = lower(var.pw)\n}\n}'
    tracer = trace(code)
    plan = plan_of(checks=[{"status": "fail", "problems": [{"message": COMPUTED}]}])
    tracer.mark_plan(plan)
    said = Event(diagnostic=Diagnostic("warning", "Check block assertion failed", COMPUTED))

    [finding] = review_plan(plan).findings
    [event] = screened([said], tracer)
    assert COMPUTED not in finding.message + event.diagnostic.detail


def test_keys_that_the_code_declares_to_be_no_secret_are_shown(trace):
    tracer = trace('resource "thing" "a" { for_each = nonsensitive(toset(keys(var.pw))) }')
    assert tracer.scrubber.text('thing.a["first"]') == 'thing.a["first"]'


def test_drift_evidence_hides_both_sides_of_what_is_computed(trace):
    tracer = trace(thing("lower(var.pw)"))
    was, now = {"x": "zq", "size": "small"}, {"x": "qz", "size": "large"}
    plan = plan_of(
        resource(now, was, address="thing.a"),
        resource_drift=[resource(was, now, address="thing.a")],
    )
    tracer.mark_plan(plan)

    evidence = jsontext.encode(classify(plan, tracer.scrubber).drifted).decode()
    assert [each for each in ("zq", "qz", "large") if each in evidence] == ["large"]
