"""What Terragrunt's files say of a unit and what it reads, without running Terragrunt."""

import json

import pytest

from iacportal.git import GitConfig, Remote
from iacportal.tf.language.reads import Files, Root
from iacportal.tf.terragrunt.reading import Dependency, find_units, read_unit, stack_paths
from tests.support.repos import Repo

APP = "live/prod/app"
INCLUDE = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'
ROOT = """
locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}
remote_state {
  backend = "s3"
  config = {
    bucket = "state-${local.env.name}${get_env("SUFFIX", "")}"
    key    = "${path_relative_to_include()}/tf.tfstate"
    region = get_aws_account_alias()
  }
}
terraform_version_constraint = ">= 1.8"
"""


def source(text):
    return f"terraform {{\n  source = {text}\n}}\n"


LOCAL = source('"../../../modules//app"')
AROUND = {
    "live/root.hcl": ROOT,
    "live/prod/env.hcl": 'locals {\n  name = "prod"\n}\n',
    "live/prod/db/terragrunt.hcl": INCLUDE + source('"../../../modules//db"'),
    "live/prod/cache/terragrunt.hcl": INCLUDE + source('"../../../modules//db"'),
    **dict.fromkeys(
        [
            *("modules/app/main.tf", "modules/db/main.tf", "modules/shared/main.tf"),
            *("README.md", "config/a.yaml", "config/b.yaml", "live/prod.tfvars"),
        ],
        "# Nothing\n",
    ),
}


class Project:
    def __init__(self, folder):
        self.repo = Repo(folder / "repo")
        self.config = GitConfig(cache_dir=folder / "cache", local_roots=(folder,))

    def at(self, code, files=None):
        own = {f"{APP}/terragrunt.hcl": code} if code else {}
        commit = self.repo.commit({**AROUND, **own, **(files or {})})
        return Files(Remote(self.repo.url, config=self.config)), commit

    def unit(self, code, files=None, **given):
        return read_unit(*self.at(code, files), APP, **given)

    def watched(self, code, files=None, **given):
        reads = stack_paths(*self.at(code, files), Root(folder=APP, engine="tofu", **given))
        return {*reads.paths} - {APP}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("spell", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_unit_is_read_through_its_includes(project, spell):
    unit = project.unit(spell(INCLUDE + LOCAL), environment={"SUFFIX": "-2"})

    assert (unit.includes, unit.module, unit.unresolved) == (["live/root.hcl"], "modules/app", [])
    assert (unit.backend, unit.engine_constraint) == ("s3", ">= 1.8")
    assert unit.backend_config == {"bucket": "state-prod-2", "key": "prod/app/tf.tfstate"}


@pytest.mark.parametrize(
    "spelling",
    [
        '"../../../modules/app"',
        '"${get_repo_root()}//modules/app"',
        '"${get_path_to_repo_root()}/modules///app"',
        '"${get_parent_terragrunt_dir("root")}/../modules//${basename(get_terragrunt_dir())}"',
        '"${path_relative_from_include()}/../modules//app"',
        '"${dirname(find_in_parent_folders("README.md"))}/modules/app"',
        '"${find_in_parent_folders("modules")}/app"',
        '"file://${get_repo_root()}/modules//app"',
        '"../../../modules/${yamldecode(file("unit.yaml")).module}"',
    ],
)
def test_a_local_source_is_found_and_watched_alone(project, spelling):
    files, commit = project.at(INCLUDE + source(spelling), {f"{APP}/unit.yaml": "module: app\n"})

    assert read_unit(files, commit, APP).module == "modules/app"
    watched = stack_paths(files, commit, Root(folder=APP, engine="tofu")).paths
    assert [path for path in watched if path.startswith("modules")] == ["modules/app"]


def test_a_source_may_come_from_an_exposed_include(project):
    common = 'locals {\n  url = "git::https://example.test/m.git//app"\n}\n'
    code = 'include "common" {\n  path = "../../common.hcl"\n  expose = true\n}\n'

    unit = project.unit(
        code + source('"${include.common.locals.url}?ref=v1"'), {"live/common.hcl": common}
    )

    assert (unit.source, unit.module) == ("git::https://example.test/m.git//app?ref=v1", None)


def test_a_unit_may_be_written_as_json(project):
    document = {
        "include": {"path": '${find_in_parent_folders("root.hcl")}'},
        "terraform": {"source": "../../../modules//app"},
        "dependency": {"db": {"config_path": "../db", "skip_outputs": True}},
    }

    unit = project.unit("", {f"{APP}/terragrunt.hcl.json": json.dumps(document)})

    assert (unit.module, unit.backend) == ("modules/app", "s3")
    assert unit.dependencies == [Dependency("db", "live/prod/db", skip_outputs=True)]


def test_dependencies_come_from_the_unit_and_what_it_includes(project):
    common = 'dependency "db" {\n  config_path = "../db"\n}\n'
    code = """
    include {
      path = "${get_terragrunt_dir()}/../../common.hcl"
      merge_strategy = "deep"
    }
    dependency "db" {
      mock_outputs = { id = "mock" }
    }
    dependency "chosen" {
      config_path = "../${run_cmd("pick")}"
      enabled = false
    }
    dependencies {
      paths = ["../cache/terragrunt.hcl", "../gone"]
    }
    """

    unit = project.unit(code + LOCAL, {"live/common.hcl": common})

    assert unit.dependencies == [
        Dependency("db", "live/prod/db", has_mocks=True),
        Dependency("chosen", None, enabled=False),
        Dependency("", "live/prod/cache"),
        Dependency("", None),
    ]
    assert f"{APP}/terragrunt.hcl depends on ../gone, which is no unit." in unit.unresolved


def test_units_are_told_from_other_terragrunt_files(project):
    files = {
        "old/terragrunt.hcl": source('"../modules//app"'),
        "old/web/terragrunt.hcl": "include {\n  path = find_in_parent_folders()\n}\n",
        "old/web/.terragrunt-cache/a/terragrunt.hcl": LOCAL,
        "own/terragrunt.hcl": "# Nothing\n",
        "own/main.tf": "# Nothing\n",
        "empty/terragrunt.hcl": "inputs = {}\n",
        "broken/terragrunt.hcl": "terraform {\n",
        "catalog/terragrunt.hcl": source('"../modules//app"') + "inputs = { a = values.a }\n",
        "made/terragrunt.stack.hcl": "# Nothing\n",
    }

    found = find_units(*project.at("", files))

    folders = [unit.folder for unit in found.units]
    assert folders == ["broken", "live/prod/cache", "live/prod/db", "old/web", "own"]
    assert sorted(found.skipped) == ["catalog", "empty", "made", "old"]
    assert found.units[0].unresolved == ["broken/terragrunt.hcl cannot be parsed."]


def test_includes_and_the_source_are_watched_but_no_other_unit(project):
    code = INCLUDE + LOCAL + 'dependency "db" {\n  config_path = "../db"\n}\n'
    module = 'module "shared" {\n  source = "../shared"\n}\n'

    assert project.watched(code, {"modules/app/main.tf": module}) == {
        *("live/root.hcl", "live/prod/env.hcl", "modules/app", "modules/shared"),
        "live/prod/root.hcl",  # It would be included instead, if someone added it.
    }


READS_ITS_INPUT = (
    'variable "name" {\n  default = "a"\n}\n'
    'output "o" {\n  value = file("${path.module}/../../config/${var.name}.yaml")\n}\n'
)


def in_terraform(block):
    return f'terraform {{\n  source = "../../../modules//app"\n{block}\n}}\n'


@pytest.mark.parametrize(
    ("code", "files", "expected"),
    [
        (LOCAL + 'inputs = { a = file("../../../config/a.yaml") }', {}, {"config/a.yaml"}),
        (
            LOCAL + 'inputs = yamldecode(sops_decrypt_file("${get_repo_root()}/config/b.yaml"))',
            {},
            {"config/b.yaml"},
        ),
        (LOCAL + 'inputs = { a = fileset("../../../config", "*.yaml") }', {}, {"config"}),
        (LOCAL + 'inputs = { a = file("../../../config/${uuid()}.yaml") }', {}, {"config"}),
        (
            LOCAL + 'inputs = { name = "b" }',
            {"modules/app/main.tf": READS_ITS_INPUT},
            {"config/a.yaml", "config/b.yaml"},
        ),
        (
            LOCAL + "inputs = dependency.db.outputs",
            {"modules/app/main.tf": READS_ITS_INPUT},
            {"config"},
        ),
        (
            LOCAL,
            {f"{APP}/more.tf": 'module "m" {\n  source = "../shared"\n}\n'},
            {"modules/shared"},
        ),
        (
            LOCAL + 'generate "m" {\n  contents = <<E\nmodule "m" {\n'
            '  source = "${get_repo_root()}/modules/shared"\n}\nE\n}',
            {},
            {"modules/shared"},
        ),
        (
            LOCAL,
            {"modules/app/main.tf": 'locals {\n  a = file("../../../../../env.hcl")\n}\n'},
            {"live/prod/env.hcl"},
        ),
        (
            in_terraform(
                'extra_arguments "v" {\n  optional_var_files = ["${get_repo_root()}/no.tfvars"]\n'
                '  arguments = ["-var-file=${get_terragrunt_dir()}/../../prod.tfvars"]\n}'
            ),
            {},
            {"no.tfvars", "live/prod.tfvars"},
        ),
        (
            in_terraform('before_hook "b" {\n  execute = ["${get_repo_root()}/build.sh"]\n}'),
            {"build.sh": "#!/bin/sh\ncat ../../../config/a.yaml\n"},
            {"build.sh", "config/a.yaml"},
        ),
        (
            LOCAL + 'inputs = jsondecode(run_cmd("${get_repo_root()}/find.py"))',
            {"find.py": 'open(upwards("account.json"))\n', "live/account.json": "{}"},
            {"find.py", "live/account.json"},
        ),
    ],
)
def test_what_a_unit_reads_is_watched(project, code, files, expected):
    assert project.watched(code, files) == {"modules/app", *expected}


def test_a_path_given_to_a_remote_module_is_watched(project):
    code = source('"tfr:///a/b/aws?version=1"') + 'inputs = { d = "${get_repo_root()}/config" }'

    assert project.watched(code) == {"config"}


def test_a_script_that_is_given_the_whole_repository_watches_no_other_unit(project):
    watched = project.watched(LOCAL + 'inputs = { a = run_cmd("tool", get_repo_root()) }')

    assert {"config", "modules", "live/prod/env.hcl"} <= watched
    assert not watched & {".", "live", "live/prod", "live/prod/db"}


@pytest.mark.parametrize(
    "code",
    [
        source('run_cmd("pick")'),
        source('"../../../modules/${get_env("SECRET", "app")}"'),
        LOCAL + 'inputs = { a = file(run_cmd("pick")) }',
        LOCAL + 'include {\n  path = run_cmd("pick")\n}',
        "terraform {",
    ],
)
def test_what_cannot_be_resolved_watches_everything(project, code):
    assert project.watched(code, environment={"SECRET": None}) == {"."}


def test_files_that_read_each_other_come_to_an_end(project):
    loop = 'locals {\n  a = read_terragrunt_config("loop.hcl")\n  b = local.b\n}\n'

    assert project.unit(LOCAL + loop, {f"{APP}/loop.hcl": loop}).module == "modules/app"
