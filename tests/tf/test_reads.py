"""What a root module reads, however its code spells the path."""

import json

import pytest

from iacportal.git import GitConfig, Remote
from iacportal.tf.language.reads import Files, Root, paths_read
from tests.support.repos import Repo

WEB = "live/web"
AROUND = dict.fromkeys(
    [
        *("README.md", "src/index.py", "live/users.json", "live/db/main.tf", "my data/a.json"),
        *("config/dev.yaml", "config/prod.yaml", "lib/common.sh"),
    ],
    "# Nothing\n",
)


@pytest.fixture
def read(tmp_path):
    repo = Repo(tmp_path / "repo")
    config = GitConfig(cache_dir=tmp_path / "cache", local_roots=(tmp_path,))

    def read(code, files=None, **given):
        commit = repo.commit({**AROUND, f"{WEB}/main.tf": code, **(files or {})})
        root = Root(folder=WEB, engine="tofu", **given)
        paths = paths_read(Files(Remote(repo.url, config=config)), commit, root).paths
        return [path for path in paths if path != WEB]

    read.repo = repo
    return read


def taking(value, name="input"):
    return f'resource "x" "y" {{\n  {name} = {value}\n}}\n'


def running(command, more=""):
    return f'resource "x" "y" {{\n provisioner "local-exec" {{\n{more}command = {command}\n}}\n}}\n'


@pytest.mark.parametrize(
    "spelling",
    [
        '"../../src"',
        '"./../../src/"',
        '"${path.module}/../../src"',
        '"${ path.root }/../db/../../src"',
        '"${path.cwd}/../../src"',
        '"/workspace/src"',
        '"\\u002e\\u002e/../src"',
        '"file://../../src"',
        '"file://${path.module}/../../src"',
        '"${dirname(abspath(".."))}/src"',
        'abspath("../../src")',
        '"${abspath(path.module)}/../../src"',
        '"${dirname(dirname(path.cwd))}/src"',
        '"${dirname(dirname(abspath(path.root)))}/src"',
        'replace(path.cwd, "live/web", "src")',
        '"${trimsuffix(path.cwd, "/live/web")}/src"',
        'join("/", [path.module, "..", "..", "src"])',
        'format("%s/../../%s", path.module, "src")',
        'format("%[2]s/../%[1]s", "src", "..")',
        'x.y.z ? "../../src" : null',
        'try(x.y.z, "../../src")',
        'lookup({ a = "../../src", b = "../../lib" }, "a")',
        'jsonencode({ a = [{ b = "../../src" }] })',
        '[for each in ["src"] : "../../${each}"]',
        'fileset(path.module, "../../src/**/*.py")',
        'fileset("../..", "src/*")',
        '"../../src/${x.y.z}.py"',
        '"${x.y.z}/../../src"',
        '"%{ if x.y.z }../../src%{ endif }"',
        "<<-END\n  zip -r out.zip \\\n    ${path.module}/../../src\n  END",
    ],
)
def test_every_spelling_of_a_path_counts(read, spelling):
    assert read(taking(spelling)) == ["src"]


@pytest.mark.parametrize(
    "code",
    [
        'locals {\n top = "${path.module}/../.."\n}\n' + taking('"${local.top}/src"'),
        'locals {\n a = { top = "../..", b = 1 }\n}\n' + taking('"${local.a.top}/src"'),
        'variable "v" {\n default = "../../src"\n}\n' + taking("var.v"),
        'variable "v" {\n type = object({ a = optional(string, "../../src") })\n}\n',
        'module "m" {\n source = "acme/lambda/aws"\n source_path = ["../../src"]\n}\n',
        'provider "p" {\n nested {\n  from = "../../src"\n }\n}\n',
        'resource "x" "y" {\n for_each = { a = "src" }\n b = "../../${each.value}"\n}\n',
        'resource "x" "y" {\n dynamic "d" {\n for_each = ["../.."]\n'
        ' content {\n a = "${d.value}/src"\n}\n}\n}\n',
        'output "o" {\n value = length(fileset("../../src", "*")) > 0\n}\n',
        taking('"${data.external.git.result.top}/src"', "source_dir"),
        running('"make -C ../../src"'),
        running('"curl -d @${path.module}/../../src"'),
        running('"tar cf out.tar --directory=../../src ."'),
        running('"tar cf out.tar $(pwd)/../../src"'),
        running('"cp -r ../../../src ."', 'working_dir = "build"\n'),
        "\ufeff" + taking('"../../src"').replace("\n", "\r\n"),
        taking('"../../src"') + "broken {\n",
    ],
)
def test_a_path_counts_wherever_it_stands(read, code):
    assert read(code) == ["src"]


def test_only_the_file_that_is_named_counts(read):
    code = taking('[file("../users.json"), filemd5("../../my data/a.json"), fileexists("../no")]')
    assert read(code) == ["live/no", "live/users.json", "my data/a.json"]
    assert "my data" in read(taking('"../../my data"'))
    assert "env=dev/a,b" in read(taking('"../../env=dev/a,b"'), {"env=dev/a,b": ""})


def test_the_name_of_a_folder_above_can_choose_the_file(read):
    name = 'basename(abspath("${path.module}/.."))'
    assert read(taking(f'file("../../config/${{{name}}}.yaml")')) == ["config/live.yaml"]


@pytest.mark.parametrize(
    "code",
    [
        '# file("../users.json")\n/* "../../src" */\n',
        'variable "v" {\n description = "See ../../README.md"\n}\n',
        'locals {\n unused = "../.."\n}\n',
        taking('"${x.y.arn}/*"') + taking('"${x.y.url}/src"') + taking('"Wait... 1..5"'),
        taking("{ name = basename(dirname(path.cwd)), at = abspath(path.root) }"),
        taking('"cd /opt/app && make && cd .."', "user_data"),
        taking('"../../../outside"') + taking('"/etc/../src"') + taking('"https://a.example/../b"'),
        taking('"/workspace"', "mount_path")
        + taking('"docker run -v /a:/workspace/ /workspace/b"'),
        running('"# See ../../README.md\\ntrue"'),
        running('"echo src lib && cd build"'),
        running('"cd ${path.module}/build && make && cd .. && ls"'),
        taking('basename(abspath("${path.module}/../.."))') + taking('strcontains(x.y.z, "..")'),
    ],
)
def test_what_names_nothing_outside_adds_nothing(read, code):
    assert read(code) == []


def test_a_variable_has_the_value_that_the_engine_would_give_it(read):
    code = 'variable "env" {\n default = "dev"\n}\n' + taking(
        'file("../../config/${var.env}.yaml")'
    )
    dev, prod = ["config/dev.yaml"], ["config/prod.yaml"]
    assert read(code) == dev
    assert read(code, environment={"TF_VAR_env": "prod"}) == prod
    assert read(code, {f"{WEB}/a.auto.tfvars.json": '{"env": "prod"}'}) == prod
    files = {"vars/dev.tfvars": 'env = "dev"\r\n'}
    assert read(code, files, var_files=["../../vars/dev.tfvars"]) == [*dev, "vars/dev.tfvars"]
    assert read(code, variables={"env": "dev"}) == dev
    assert read(code, variables={"env": None}) == ["config"]
    assert (
        read(taking('file("../../config/${terraform.workspace}.yaml")'), workspace="prod") == prod
    )
    assert read("", environment={"PYTHONPATH": "../../lib:../../src"}) == ["lib", "src"]


def test_paths_pass_in_and_out_of_local_modules(read):
    files = {
        "modules/a/main.tf": 'variable "top" {}\n'
        + taking('["${var.top}/src", "../users.json", "${path.module}/../../lib"]')
        + 'output "config" {\n value = "${path.module}/../../config"\n}\n'
    }
    code = (
        'variable "kind" {\n default = "a"\n}\n'
        'module "a" {\n source = "../../modules/${var.kind}"\n top = "../.."\n count = 1\n}\n'
    ) + taking('file("${module.a[0].config}/dev.yaml")')
    assert read(code, files) == ["config/dev.yaml", "lib", "live/users.json", "modules/a", "src"]


def test_json_configuration_is_read_alike(read):
    document = {
        "locals": {"top": "${path.module}/../.."},
        "data": {"archive_file": {"z": {"source": [{"content": '${file("${local.top}/src/a")}'}]}}},
    }
    assert read("", {f"{WEB}/more.tf.json": json.dumps(document)}) == ["src/a"]


def test_templates_settings_and_scripts_are_followed(read):
    files = {
        f"{WEB}/motd.tftpl": 'Hello ${file("${top}/config/dev.yaml")}\ncd ..\n',
        f"{WEB}/apps/one.yaml": "code: ../../src\n",
        f"{WEB}/bin/build.sh": '#!/bin/sh\ncd "$(dirname "$0")/.."\n. "$D/../../../lib/common.sh"',
    }
    code = (
        taking('templatefile("motd.tftpl", { top = "../.." })')
        + taking('[for f in fileset("apps", "*.yaml") : yamldecode(file("apps/${f}")).code]')
        + running('"${path.module}/bin/build.sh"')
    )
    assert read(code, files) == ["config/dev.yaml", "lib/common.sh", "src"]


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ('. "$DIR/common.sh"', "lib/common.sh"),
        ('cd "$(dirname "$0")"\nsh ./common.sh', "lib/common.sh"),
        ('cd "$(dirname "$0")"\nzip a.zip ../src/index.py', "src/index.py"),
    ],
)
def test_a_script_can_name_paths_from_its_own_folder(read, script, path):
    assert path in read(running('"sh ../../lib/build.sh"'), {"lib/build.sh": script})


@pytest.mark.parametrize(
    ("document", "path"),
    [
        ("a: {b: ../users.json}", "live/users.json"),
        ("a: [../users.json]", "live/users.json"),
        ('{"a": "../../my data/a.json"}', "my data/a.json"),
    ],
)
def test_a_path_in_a_decoded_file_is_taken_whole(read, document, path):
    assert path in read(taking('yamldecode(file("c.yaml"))'), {f"{WEB}/c.yaml": document})


def test_a_command_that_goes_up_watches_all_that_it_can_then_see(read):
    assert read(running('"cd .. && make"')) == ["live"]
    assert read(running('"(cd build && make) && cd .. && make"')) == ["live"]
    assert read(running("\"sh -c 'cd build && make' && cd .. && make\"")) == ["live"]
    assert read(running('"cd build && cd .. && cd .. && make"')) == ["live"]
    assert read(running('"docker build ../.."')) == ["."]


def test_a_path_through_a_link_is_taken_from_the_links_target(read):
    read.repo.commit(AROUND)
    read.repo.link("live/code", "../src")
    assert read(taking('file("../code/../lib/common.sh")')) == ["lib/common.sh", "live/code"]


def test_code_that_cannot_be_followed_watches_everything(read):
    doubling = "".join(f' a{n + 1} = "${{local.a{n}}}${{local.a{n}}}"\n' for n in range(60))
    assert read(f'locals {{\n a0 = "x"\n{doubling}}}\n') == ["."]
    assert read("", {f"{WEB}/huge.tf": "#" * (6 << 20)}) == ["."]


def test_code_that_refers_to_itself_ends(read):
    code = 'locals {\n a = local.a\n}\nmodule "m" {\n source = "./"\n}\n' + taking("local.a")
    assert read(code) == []
