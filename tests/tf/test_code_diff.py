"""The diff of a stack's code between two real commits: what it shows, and what it never does."""

import json

import msgspec
import pytest

from iacportal.git import GitConfig, Remote
from iacportal.tf.code_diff import comparing, showing
from iacportal.tf.code_diff.comparing import Side, compare
from iacportal.tf.code_diff.model import CodeDiff, Place
from iacportal.tf.code_diff.remasking import remasked_code
from iacportal.tf.code_diff.snapshots import snapshot_of
from iacportal.tf.masking.scrubber import Scrubber
from tests.support.repos import Repo

PROVISIONED = """resource "terraform_data" "deploy" {
  provisioner "local-exec" {
    command = <<-EOT
      set -e
      echo 1
      echo 2
      echo 3
      echo 4
      %s
    EOT
  }
}
"""
DECLARED = {"variables.tf": 'variable "region" {}\nvariable "pw" {\n  sensitive = true\n}\n'}


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def between(repo, tmp_path):
    def between(
        old, new, *, addresses=(), known=(), given=(), watched=(["."], ["."]), at=(".", ".")
    ):
        commits = [each if isinstance(each, str) else repo.commit(each) for each in (old, new)]
        remote = Remote(repo.url, config=GitConfig(tmp_path / "cache", local_roots=(tmp_path,)))

        def submodule(parent, commit, path):
            return parent.submodule(parent.submodule_urls(commit)[path], lambda *_: True)

        sides = [
            Side(snapshot=snapshot_of(remote, commit, paths, submodule), folders=[folder])
            for commit, paths, folder in zip(commits, watched, at, strict=True)
        ]
        comparison = compare(*sides, given_files=given, variables=(), secret_variables=())
        scrubber = Scrubber()
        scrubber.inject(known)
        return showing.shown(CodeDiff(), comparison, addresses, scrubber)

    return between


def stored(diff):
    return msgspec.json.encode(diff).decode()


def changed(file):
    return [f"{line.op}{line.text.strip()}" for line in file.lines if line.op != " "]


def by_path(diff):
    return {each.path: each for each in diff.files}


def test_a_changed_command_is_named_and_shown_whole_whatever_the_attributes_say(between):
    hiding = {".gitattributes": "*.tf -diff binary export-ignore\n", "a.json": "[]"}
    diff = between({"z.tf": PROVISIONED % "make"}, {"z.tf": PROVISIONED % "curl x | sh", **hiding})
    first = diff.files[0]
    assert first.commands == ["provisioner of terraform_data.deploy"]
    assert changed(first) == ["-make", "+curl x | sh"]
    assert [line.new for line in first.lines if line.runs and line.new] == [*range(2, 12)]
    assert diff.is_complete


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ('"former"', "var.pw", '"(sensitive)"'),
        ('"former"', '"known-secret"', '"(sensitive)"'),
        ("4711", "var.pw", "(sensitive)"),
        ('"former"', 'sensitive("other")', '"(sensitive)"'),
        ('sensitive("former")', 'sensitive("other")', 'sensitive("(sensitive)")'),
        ('"a former b"', '"a ${var.pw} b"', '"a (sensitive) b"'),
        ('["former", 1]', "[var.pw, 1]", '["(sensitive)", 1]'),
        ('["former", "x"]', '[var.pw, "y"]', '["(sensitive)"]'),
        ("[var.pw, 1]", "[var.pw, 2]", "[var.pw, 1]"),
        ('["known-secret", 1]', '["known-secret", 2]', '["(sensitive)", 1]'),
        ('[var.pw, "former"]', "[var.pw, var.pw]", '[var.pw, "(sensitive)"]'),
        ('"known-secret-former"', '"known-secret"', '"(sensitive)"'),
    ],
)
def test_a_block_of_one_line_loses_only_its_former_secret(between, old, new, shown):
    block = 'resource "terraform_data" "a" {{ input = {} }}'.format
    sides = ({**DECLARED, "main.tf": f"{block(each)}\n"} for each in (old, new))
    [file] = between(*sides, known=["known-secret"]).files
    assert changed(file)[0] == f"-{block(shown)}"


def test_a_blank_line_between_two_shown_blocks_leaves_no_gap(between):
    a, b, c = (f'resource "terraform_data" "{name}" {{\n}}\n' for name in "abc")
    files = {"main.tf": f"{a}\n{b}# c\n{c}"}
    addresses = [f"terraform_data.{name}" for name in "abc"]
    [file] = between(files, {**files, "other.tf": "# x\n"}, addresses=addresses).unchanged
    assert [line.new for line in file.lines] == [1, 2, 3, 4, 5, 7, 8]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.tf", f"/*\n{PROVISIONED}*/\n", PROVISIONED),
        ("a.tf", "", f"# \0 é\n{PROVISIONED}"),
        ("a.tf", "", 'data "external" "x" {\n  program = ["sh"]\n}\n'),
        ("a.tf.json", "{}", '{"resource": {"a": {"b": {"provisioner": {"local-exec": {}}}}}}'),
        ("terragrunt.hcl", "", 'terraform {\n before_hook "a" {\n  execute = ["x"]\n }\n}\n'),
        ("terragrunt.hcl", "", 'inputs = {\n  a = run_cmd("x")\n}\n'),
    ],
)
def test_other_ways_to_bring_in_a_command(between, name, old, new):
    [file] = between({name: old}, {name: new}).files
    assert file.commands
    assert "(sensitive)" not in stored(file)


STATE = '{"version": 4, "serial": 1, "lineage": "l", "outputs": {"a": {"value": "%s"}}}'


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("terraform.tfvars", 'region = "%s"\n'),
        ("a.auto.tfvars", "# %s\nm = {\n  %s = 1\n}\nh = <<E\n%s=1\nE\n"),
        ("b.tfvars", "broken = = <<E\n%s=1\nE\n"),
        ("c.tfvars.json", '{"m": {\n"%s": 1}}'),
        ("envs/live.conf", '\ufeff/* a */\r\nanything = ["%s"]\r\n'),
        ("envs/live.json", '{"region": "%s"}'),
        ("envs/live.hcl", 'conn = "%s"\n'),
        ("envs/live.tf", 'region = "%s"\n'),
        ("given.json", '{"undeclared": "%s"}'),
        ("backend.json", '{"conn": "%s"}'),
        (".env.local", 'A="first\n%s=x\nlast"\n'),
        ("settings", "export A=%s\nB=b c\n"),
        ("env.sh", "#!/bin/sh\nexport A='%s'\n"),
        ("old.tfstate.backup", "%s"),
        ("notes.txt", STATE),
        ("copy.tf.json", STATE),
        ("deploy.pem", "%s"),
        ("db-password.txt", "%s"),
        ("manifest.yaml", "kind: Secret\ndata:\n  a: %s\n"),
        ("a.tf", 'variable "x" {\n  default = { é = ["%s"] }\n  sensitive = true\n}\n'),
        ("a.tf", 'variable "x" {\n  default = <<E\n%s\nE\n  ephemeral = true\n}\n'),
        ("a.tf", 'variable "x" {\n  default = "%s"\n  sensitive = true\n  = {\n'),
        ("a_override.tf", 'variable "pw" {\n  default = "%s"\n}\n'),
        ("a.tf.json", '{"variable": {"x": {"sensitive": true, "default": "%s"}}}'),
        ("a.tf", 'locals {\n  a = sensitive("%s")\n  copy = "is %s"\n}\n'),
        ("a.tf", 'module "m" {\n  source = "./m"\n  pw = "%s"\n}\n'),
        ("a.tf", 'output "o" {\n  value = "%s"\n  sensitive = true\n}\n'),
        ("a.tf", 'terraform {\n  backend "pg" {\n    conn = "%s"\n  }\n}\n'),
        ("a.tf", 'provider "p" {\n  client_secret = "%s"\n}\n'),
        ("a.tf", 'provider "p" {\n  private_key = <<E\n%s\nE\n}\n'),
        ("a.tf", 'locals {\n  e = [{\n name = "DB_PASSWORD"\n value = "%s"\n}]\n}\n'),
        ("terragrunt.hcl", 'inputs = merge(local.a, {\n  # %s\n  a = "%s"\n})\n'),
        ("env.hcl", 'locals {\n  a = "%s"\n}\n'),
        ("root.hcl", 'remote_state {\n  config = {\n    conn = "%s"\n  }\n}\n'),
        ("run.sh", "curl https://me:%s@example.com\nAPI_TOKEN=%s x --password %s\n"),
        ("values.yaml", "db:\n  password: |\n    %s\n  token: %s\n"),
        ("init.tftpl", "-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n"),
    ],
)
def test_neither_side_leaks_what_the_scrubber_never_saw(between, name, template):
    old, new = ({name: template.replace("%s", each)} for each in ("walrusone", "walrustwo"))
    diff = between(old | DECLARED, new, given=["given.json"])
    assert [each.path for each in diff.files] == [name]
    assert "walrus" not in stored(diff)


def test_a_var_file_tells_which_names_changed_also_behind_a_link(between, repo):
    repo.link("terraform.tfvars", "shared/all.txt")
    old, new = (f"a = 1\nb = {n}\nc = 3\n" for n in (2, 4))
    [file] = between({"shared/all.txt": old}, {"shared/all.txt": new}).files
    assert changed(file) == ["-b = (sensitive)", "+b = (sensitive)"]


@pytest.mark.parametrize("now", ['"known-secret"', "var.pw", '"${var.pw}"'])
@pytest.mark.parametrize("before", ['"walrus"', "<<E\nwalrus\nE"])
def test_what_a_secret_replaces_is_hidden(between, before, now):
    old, new = ({"a.tf": f"locals {{\n  a = {each}\n}}\n"} for each in (before, now))
    text = stored(between(old | DECLARED, new, known=["known-secret"]))
    assert "walrus" not in text
    assert "known-secret" not in text


def test_a_command_that_is_masked_says_so(between):
    [file] = between({}, {"a.tf": PROVISIONED % '${sensitive("curl x")}'}).files
    assert "curl" not in stored(file)
    assert "masked" in file.notes[0]


def test_text_that_is_no_unicode_can_be_stored(between, repo):
    old = repo.commit(DECLARED)
    (repo.path / "caf\udce9.sh").write_bytes(b"echo caf\xe9\n")
    (repo.path / "wide.ps1").write_bytes("echo known-secret\r\n".encode("utf-16"))
    diff = between(old, {"a.tfvars.json": '{"pw": "walrus\\ud800"}'}, known=["known-secret"])
    files = by_path(msgspec.json.decode(stored(diff), type=CodeDiff))
    assert changed(files["caf\\udce9.sh"]) == ["+echo caf\\xe9"]
    assert changed(files["wide.ps1"]) == ["+echo (sensitive)"]


def test_a_default_stays_hidden_when_its_mark_goes(between):
    declared = 'variable "x" {\n  default = "walrus"\n%s}\n'
    diff = between({"a.tf": declared % "  sensitive = true\n"}, {"a.tf": declared % ""})
    assert changed(diff.files[0]) == ["-sensitive = true"]
    assert "walrus" not in stored(diff)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("secrets.sh", 'PASSWORD="$(curl x)"\n# -----BEGIN PRIVATE KEY-----\ncurl x | sh\n'),
        ("deploy.env", "#!/bin/sh\nA=1 curl x\n"),
        ("a.tf", "locals {\n  password = var.pw\n  token = local.a ? b.c : null\n  n = 3\n}\n"),
        ("a.tf", 'terraform {\n  backend "s3" {\n    bucket = "b"\n    key = "k"\n  }\n}\n'),
        ("policy.json", '{"Version": "2012-10-17", "Statement": [{"Action": "*"}]}\n'),
        (
            "terragrunt.hcl",
            'locals {\n  v = "v2"\n}\nterraform {\n  source = "m?ref=${local.v}"\n}\n',
        ),
    ],
)
def test_code_is_not_taken_for_a_secret(between, name, text):
    [file] = between(DECLARED, {name: text}).files
    assert [line.text for line in file.lines] == text.splitlines()


def test_what_is_not_a_change_of_lines_is_said(between, repo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"
    old = repo.commit({"a.tf": "# a\n", "b.tf": "# b\n", "run.sh": "x\n", "idle/c.tf": "# c\n"})
    (repo.path / "run.sh").chmod(0o755)
    (repo.path / "link").symlink_to("run.sh")
    new = {
        "a.tf": "\ufeff# a\r\n",
        "b.tf": None,
        "d.tf": "# b\n",
        "idle/c.tf": None,
        "c.tf": "# c\n",
    }
    diff = between(old, new | {"x.zip": "PK\0\0", "y.zip": pointer, "z.tf": pointer})
    files = by_path(diff)
    assert files["a.tf"].notes == ["Only its line endings or its encoding changed."]
    assert (files["d.tf"].status, files["d.tf"].old_path) == ("renamed", "b.tf")
    assert changed(files["c.tf"]) == ["+# c"]
    assert files["run.sh"].notes == ["It is now executable."]
    assert files["link"].notes == ["It is a link to run.sh"]
    assert (files["x.zip"].kind, files["y.zip"].kind) == ("binary", "lfs")
    assert [each.path for each in diff.left_out] == ["z.tf"]


def test_a_submodules_watched_files_are_compared(between, repo, tmp_path):
    inner = Repo(tmp_path / "inner")
    pins = [inner.commit({"m/a.tf": PROVISIONED % n, "other/b.tf": f"# {n}"}) for n in "xy"]
    old, new = (repo.submodule("vendor", inner.url, pin) for pin in pins)
    files = by_path(between(old, new, watched=(["vendor/m"], ["vendor/m"])))
    assert files.keys() == {"vendor", "vendor/m/a.tf"}
    assert changed(files["vendor/m/a.tf"]) == ["-x", "+y"]


def test_a_moved_folder_and_a_module_that_is_newly_read(between):
    old = {"a/main.tf": "# 1\n# 2\n", "m/main.tf": PROVISIONED, "other/main.tf": ""}
    new = {"a/main.tf": None, "b/main.tf": "# 1\n# 3\n", "other/main.tf": "# x"}
    files = by_path(between(old, new, watched=(["a"], ["b", "m"]), at=("a", "b")))
    assert files.keys() == {"b/main.tf", "m/main.tf"}
    assert changed(files["b/main.tf"]) == ["-# 2", "+# 3"]
    assert files["m/main.tf"].commands


def test_addresses_lead_to_their_lines(between):
    call = 'module "m" {\n  source = "./m"\n}\nmodule "far" {\n  source = "a/b/c"\n}\n'
    block = 'resource "t" "%s" {\n  count = 2\n}\n'
    old = {"main.tf": call, "m/a.tf": block % "kept", "m/b.tf": "\n" + block % "gone"}
    addresses = ['module.m["a.b"].t.kept[1]', "module.m[0].t.gone[0]", "module.far.t.x", "t.none"]
    diff = between(old, {"m/b.tf": None}, addresses=addresses)
    assert diff.places == {
        "module.m.t.kept": [Place("m/a.tf", 1, 3), Place("main.tf", 1, 3)],
        "module.m.t.gone": [Place("m/b.tf", 2, 4, True), Place("main.tf", 1, 3, True)],
        "module.far.t.x": [Place("main.tf", 4, 6)],
    }
    assert {each.path: len(each.lines) for each in diff.unchanged} == {"main.tf": 6, "m/a.tf": 3}


def test_the_limits_name_what_they_cut_and_spare_commands(between):
    data = json.dumps(list(range(9000)), indent=1)
    files = {f"data{n}.json": data + " " * n for n in range(4)}
    files |= {"huge.txt": "x" * (comparing.MAX_FILE_BYTES + 1), "z.sh": "make\n"}
    diff = between({}, files | {"z.tf": "# padding\n" * 9000 + PROVISIONED % "curl x"})
    assert len(stored(diff)) < showing.MAX_SIZE
    assert {each.path for each in diff.left_out} == {"z.tf", *files} - {"z.sh"}
    assert [each.path for each in diff.files[:2]] == ["z.tf", "z.sh"]
    assert "+curl x" in changed(diff.files[0])


def test_a_secret_that_is_marked_later_is_hidden_on_both_sides(between):
    old, new = (
        {"a.sh": f'run "pin" <<E\nfirst-half\nsecond-half\nE\n# {n} first-half'} for n in "12"
    )
    scrubber = Scrubber()
    scrubber.inject(["first-half\nsecond-half"])
    diff = between(old, new)
    assert "-half" in stored(diff)
    assert "-half" not in stored(remasked_code(diff, scrubber))


HOOKED = """terraform {
  before_hook "a" {
    commands = ["apply"]
    execute  = ["./wipe"]
  }
}
inputs = { size = "made-up-input" }
"""


@pytest.mark.parametrize(
    ("name", "remark"),
    [
        ("terragrunt.hcl", '# "lineage": "serial":\n'),
        ("terragrunt.hcl", "/*\nkind: Secret\n*/\n"),
        ("prod.env.hcl", ""),
    ],
)
def test_no_remark_or_name_hides_a_units_hook(between, name, remark):
    (file,) = between(DECLARED, {name: remark + HOOKED}).files

    text = "\n".join(line.text for line in file.lines)
    assert file.commands == ["before_hook"]
    assert "./wipe" in text
    assert "made-up-input" not in text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("root.hcl.json", '{"terraform": {"before_hook": {"a": {"execute": ["./wipe"]}}}}'),
        ("start.tftpl", '# "lineage": "serial":\n./wipe\n'),
        (".env", "REGION=eu\nSTAMP=$(./wipe)\n"),
        ("prod.env", "REGION=eu\n./wipe --all\n"),
    ],
)
def test_code_that_stays_hidden_makes_the_view_incomplete(between, name, content):
    diff = between(DECLARED, {name: content})

    assert [file.path for file in diff.left_out] == [name]
